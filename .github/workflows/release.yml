name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Linux on offer, since a package needs the C library that it was built with.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      # Git's Perl, which bash would find first on Windows, can't build OpenSSL.
      - if: runner.os == 'Windows'
        run: echo 'OPENSSL_SRC_PERL=C:/Strawberry/perl/bin/perl.exe' >> "$GITHUB_ENV"
      - run: npm run package
      - name: Run an example with the command line
        run: |
          target/release/flowloom -p "$RUNNER_TEMP/shop" import flows/sales-report
          target/release/flowloom -p "$RUNNER_TEMP/shop" run RankProducts
      - run: python -m pip wheel --no-deps --wheel-dir packages .
      - run: find target/release/bundle -maxdepth 2 -type f \( -name '*.deb' -o -name '*.dmg' -o -name '*.exe' \) -exec cp {} packages \;
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.os }}
          path: packages/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
