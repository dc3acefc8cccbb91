#!/usr/bin/env python3
"""Measures the text analyzer: text.py BINARY DATA [--model accurate] [--only NAME ...].

DATA holds banking77/{train,test}.csv, review-sentences/all.csv and wikigold/wikigold.conll.txt.
The comparisons need `pip install vaderSentiment scikit-learn`.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TYPES = {"PER": "Person", "ORG": "Organisation", "LOC": "Location"}
Span = tuple[str, int, int]


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def make_project(binary: str, folder: str, model: str, train: Path | None = None) -> list[str]:
    analyzer: dict[str, Any] = {"type": "text_analyzer", "name": "Analyzer", "model": model}
    shapes = [
        {"id": "in", "kind": "source"},
        {"id": "read", "kind": "text_analyzer", "from": "in", "rule": "Analyzer", "text": ".text", "into": ".A"},
        {"id": "out", "kind": "destination", "from": "read"},
    ]
    rules = [
        analyzer,
        {"type": "class", "name": "Text", "properties": {"text": "text", "category": "text"}},
        {"type": "data_flow", "name": "Analyze", "class": "Text", "shapes": shapes},
    ]
    if train:
        shutil.copy(train, Path(folder, "train.csv"))
        analyzer["intents"] = {"data_set": "Examples", "text": ".text", "label": ".category"}
        rules.append({"type": "data_set", "name": "Examples", "class": "Text", "kind": "file", "path": "train.csv"})
    definition = Path(folder, "text.flow.json")
    definition.write_text(json.dumps({"flowloom": 1, "rules": rules}))
    subprocess.run([binary, "-p", folder, "import", str(definition)], check=True, capture_output=True)
    return [binary, "-p", folder, "run", "Analyze", "--trust", "--input"]


def analyse(command: list[str], texts: list[str]) -> tuple[list[Any], float]:
    """Gives the pages, and the seconds that the whole process took."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        given.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        with found.open("wb") as output:
            start = time.perf_counter()
            subprocess.run([*command, str(given)], check=True, stdout=output)
            seconds = time.perf_counter() - start
        return [json.loads(line)["A"] for line in found.read_bytes().splitlines()], seconds


def accuracy(binary: str, model: str, *files: str | Path) -> None:
    script = Path(__file__).with_name("text_accuracy.py")
    subprocess.run([sys.executable, script, binary, *files, "--model", model], check=True)


def sentiment(binary: str, data: Path, model: str) -> None:
    accuracy(binary, model, data / "review-sentences/all.csv")


def intents(binary: str, data: Path, model: str) -> None:
    accuracy(binary, model, data / "banking77/test.csv", "--train", data / "banking77/train.csv")


def tagged_sentences(path: Path) -> list[tuple[str, set[Span]]]:
    """Tokens are joined by spaces, and a run of one tag is one entity."""
    sentences = []
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        text, before = "", "O"
        spans: list[Span] = []
        for token, tag in (line.split() for line in block.strip().split("\n")):
            if tag[2:] in TYPES:
                start = spans.pop()[1] if tag == before else len(text)
                spans.append((TYPES[tag[2:]], start, len(text) + len(token)))
            text, before = f"{text}{token} ", tag
        if not text.startswith("-DOCSTART-"):
            sentences.append((text, set(spans)))
    return sentences


def entities(binary: str, data: Path, _model: str) -> None:
    """Only `accurate` finds names. One counts when its type and both of its ends are right."""
    sentences = tagged_sentences(data / "wikigold/wikigold.conll.txt")
    with tempfile.TemporaryDirectory() as folder:
        pages, _ = analyse(make_project(binary, folder, "accurate"), [text for text, _ in sentences])
    right = found = wanted = 0
    for page, (_, spans) in zip(pages, sentences, strict=True):
        names = {(it["Type"], it["Start"], it["End"]) for it in page["Entities"] if it["Type"] in TYPES.values()}
        right, found, wanted = right + len(names & spans), found + len(names), wanted + len(spans)
    print(f"F1 {2 * right / (found + wanted):.4f}, precision {right / found:.4f}, recall {right / wanted:.4f}")


def speed(binary: str, data: Path, model: str) -> None:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    texts = [row["text"] for row in rows_of(data / "review-sentences/all.csv")]
    vader, start = SentimentIntensityAnalyzer(), time.perf_counter()
    for text in texts * 10:
        vader.polarity_scores(text)
    theirs = 10 * len(texts) / (time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as folder:
        pages, seconds = analyse(make_project(binary, folder, model), texts * 100)
    ours = len(pages) / seconds
    print(f"{ours:,.0f} texts a second, VADER {theirs:,.0f}: {ours / theirs:.1f} times as many")


def training(binary: str, data: Path, model: str) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    train = data / "banking77/train.csv"
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    parts = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    rows, start = rows_of(train), time.perf_counter()
    peer = make_pipeline(make_union(words, parts), LinearSVC())
    peer.fit([row["text"] for row in rows], [row["category"] for row in rows])
    theirs = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        command = make_project(binary, folder, model, train)
        first, again = (analyse(command, ["Where is my card?"])[1] for _ in range(2))
    print(f"the first run took {first:.2f} s and the next {again:.2f} s; scikit-learn trained in {theirs:.2f} s")


def main() -> None:
    measures = {measure.__name__: measure for measure in (sentiment, intents, entities, speed, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=["standard", "accurate"], default="standard")
    parser.add_argument("--only", nargs="+", choices=list(measures))
    args = parser.parse_args()
    further = ["speed", "training"] if args.model == "standard" else ["entities"]
    for name in args.only or ["sentiment", "intents", *further]:
        print(f"{name}:", flush=True)
        measures[name](args.binary, args.data, args.model)


if __name__ == "__main__":
    main()
