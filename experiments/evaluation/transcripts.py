"""What is said in each clip, from a user's file."""

from collections.abc import Sequence
from pathlib import Path

from experiments.evaluation.clip_table import (
    DELIMITERS,
    ClipNames,
    by_clip,
    cells_of,
    read_table,
    read_text,
)

_TEXT_COLUMNS = ("text", "transcript", "transcription", "sentence", "words")


def read_transcripts(path: Path, names: Sequence[str]) -> dict[str, str]:
    """From a table, lines that start with a name, or a folder of such `*.trans.txt` (LibriSpeech)."""
    files, find = sorted(path.rglob("*.trans.txt")) if path.is_dir() else [path], ClipNames(names)
    entries = (
        (cell, {"text": " ".join(words.split())}) for file in files for cell, words in _entries(file, find)
    )
    rows = by_clip(path, entries, names)
    return {name: rows[name]["text"] for name in names}


def _entries(file: Path, find: ClipNames) -> list[tuple[str, str]]:
    text = read_text(file)
    if (table := read_table(file, text, beside=_TEXT_COLUMNS)) is None:
        return [_name_and_words(line.strip(), find) for line in text.split("\n") if line.strip()]
    return [(cell, next(row[name] for name in _TEXT_COLUMNS if name in row)) for cell, row in table]


def _name_and_words(line: str, find: ClipNames) -> tuple[str, str]:
    """The line is cut at the first kind of mark that leaves a clip's name before it."""
    for delimiter in DELIMITERS:
        name, *rest = cells_of(line, delimiter)
        if rest and find(name):
            # Speech has commas and semicolons of its own. After a tab or a bar comes another column.
            return name, f"{delimiter} ".join(filter(None, rest)) if delimiter in ",;" else rest[0]
    name, *words = line.split()
    return name, " ".join(words)
