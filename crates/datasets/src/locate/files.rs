//! From a path or a pattern to the files that it means, under the trust rule.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf, is_separator};

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Result, bail};
use flowloom_records::host::{Access, AccessMode};
use glob::{MatchOptions, Pattern};

use super::{Located, in_target};
use crate::file_remote;
use crate::file_source::InputFile;
use crate::patience::Patience;
use crate::trust::{Trust, all_or_asks, resolve};

/// Hidden files, such as those that a run is still writing, match only a pattern that starts with a dot.
pub const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

pub fn locate_files(trust: &Trust, access: &Access, written: &FileSettings, patience: &Patience) -> Result<Located> {
    let mut settings = written.clone();
    let header_row = written.header_row.as_ref().map(|row| trust.expand(&row.0, &access.parameters)).transpose();
    let located = trust.expand(&written.path, &access.parameters).and_then(|path| {
        if let (Some(row), Ok(Some(expanded))) = (&mut settings.header_row, &header_row) {
            row.0.clone_from(expanded);
        }
        let located = match file_remote::is_address(&path) {
            true => file_remote::locate(trust, &path, &access.mode, settings, &access.parameters, patience),
            false => locate_for_target(trust, &path, &access.mode, settings),
        };
        located.map_err(|error| error.within(&written.path.0))
    });
    all_or_asks([header_row.map(drop), located.as_ref().map(drop).map_err(Error::clone)])?;
    located
}

fn locate_for_target(trust: &Trust, path: &str, mode: &AccessMode, settings: FileSettings) -> Result<Located> {
    let is_written = matches!(mode, AccessMode::Write { .. });
    match in_target(trust, path, is_written)?.map(|own| locate_path(trust, &own, mode, settings.clone())) {
        Some(own) if is_written || !matches!(own, Err(Error::Message(_))) => own,
        _ => locate_path(trust, path, mode, settings),
    }
}

fn locate_path(trust: &Trust, path: &str, mode: &AccessMode, settings: FileSettings) -> Result<Located> {
    if path.is_empty() {
        bail!("the path is empty");
    }
    // A name such as "report [1].csv" means that file if it is there, and otherwise is a pattern.
    let is_there = |path: &str| resolve(&trust.project().join(path)).is_ok_and(|real| real.exists());
    let spelled = if is_there(path) { Some(path.into()) } else { unescaped(path) };
    let (is_folder, path) = (path.ends_with(is_separator), Path::new(spelled.as_deref().unwrap_or(path)));
    let named = trust.project().join(path);
    if let AccessMode::Write { .. } = mode {
        if spelled.is_none() && path.to_string_lossy().contains(['*', '?']) {
            bail!("a pattern can't be written to; name one file, or a folder that ends in a slash");
        }
        if is_folder {
            return Ok(Located::Folder(trust.folder(path, Path::new(""), None)?, settings, None));
        }
        let real = trust.file(path, None)?;
        is_file(&real)?;
        return Ok(Located::File { real, named, settings, remote: None });
    }
    let is_pattern = spelled.is_none();
    let mut files = Vec::new();
    if is_folder && !is_pattern {
        let real = trust.folder(path, Path::new(""), None)?;
        if !real.is_dir() {
            bail!("there is no such folder");
        }
        files = matches(trust, &real, Path::new("*"), Some(&real), &|file| is_data(file, &settings))?;
    } else if !is_pattern {
        if !is_file(&trust.file(path, None)?)? {
            bail!("there is no such file");
        }
        files.push(named);
    } else {
        let pattern = if is_folder { path.join("*") } else { path.into() };
        files = matches(trust, trust.project(), &pattern, None, &|file| !is_folder || is_data(file, &settings))?;
        if files.is_empty() {
            bail!("no file matches");
        }
    }
    files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files.dedup();
    Ok(Located::Files(files.into_iter().map(InputFile::local).collect(), settings))
}

/// The name that a pattern such as `a[[]1[]].csv` spells, if it has no other wildcards.
pub fn unescaped(pattern: &str) -> Option<String> {
    let (mut name, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '*' | '?' => return None,
            '[' => name.push(
                characters.next().filter(|special| "*?[]$".contains(*special) && characters.next() == Some(']'))?,
            ),
            plain => name.push(plain),
        }
    }
    Some(name)
}

/// Whether a file is there. Anything else in its place is refused.
fn is_file(real: &Path) -> Result<bool> {
    match fs::metadata(real) {
        Ok(found) if found.is_file() => Ok(true),
        Ok(found) if found.is_dir() => bail!("it is a folder, so its path must end in a slash"),
        Ok(_) => bail!("it is not an ordinary file"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether a file in a folder holds records, unlike a `_SUCCESS` marker, a read-me or Excel's lock file.
pub fn is_data(file: &Path, settings: &FileSettings) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_marker = name.starts_with("~$") || (name.starts_with('_') && file.extension().is_none());
    !is_marker && flowloom_formats::format_of(file, settings).is_ok()
}

fn has_wildcard(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().contains(['*', '?', '['])
}

/// The files under `from` that match. No folder is listed before it is trusted, whichever link leads to it.
fn matches(
    trust: &Trust,
    from: &Path,
    pattern: &Path,
    within: Option<&Path>,
    wanted: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let literal: PathBuf = pattern.iter().take_while(|name| !has_wildcard(name)).collect();
    let wild: PathBuf = pattern.iter().skip(literal.iter().count()).collect();
    let named: PathBuf = from.join(literal).components().collect();
    let mut names = wild.iter();
    let Some(first) = names.next() else {
        if !wanted(&named) || named.is_dir() {
            return Ok(Vec::new());
        }
        return Ok(if trust.file(&named, within)?.is_file() { vec![named] } else { Vec::new() });
    };
    if named.is_file() {
        return Ok(Vec::new());
    }
    let folder = trust.folder(&named, &wild, within)?;
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<Result<Vec<_>, _>>()?,
    };
    let (rest, any_depth) = (names.as_path(), first == "**");
    let name_pattern =
        Pattern::new(&if any_depth { "*".into() } else { first.to_string_lossy() }).map_err(Error::new)?;
    let within = Some(within.filter(|within| folder.starts_with(within)).unwrap_or(&folder));
    let mut found = Vec::new();
    if any_depth {
        found.push(matches(
            trust,
            &named,
            if rest.iter().next().is_none() { Path::new("*") } else { rest },
            within,
            wanted,
        ));
    }
    for entry in
        entries.iter().filter(|entry| name_pattern.matches_with(&entry.file_name().to_string_lossy(), MATCHING))
    {
        // `**` follows no link, so that it can't go round in a circle.
        if !any_depth || entry.file_type()?.is_dir() {
            found.push(matches(
                trust,
                &named.join(entry.file_name()),
                if any_depth { &wild } else { rest },
                within,
                wanted,
            ));
        }
    }
    Ok(all_or_asks(found)?.concat())
}
