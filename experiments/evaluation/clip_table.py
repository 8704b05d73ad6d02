"""A user's table with a row for each clip, as a spreadsheet or an editor saves it."""

import collections
import csv
import io
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from signal_core.errors import InputError, name_some

Row = dict[str, str]

DELIMITERS = "\t;,|"
_NAME_COLUMNS = ("file", "filename", "file_name", "name", "clip", "path", "id")
_LAST_HEADER_LINE = 20


def read_text(path: Path) -> str:
    try:
        return unicodedata.normalize("NFC", path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


class ClipNames:
    """Finds the clip that a cell means: with a suffix or without, and with more folders or fewer."""

    def __init__(self, names: Sequence[str]) -> None:
        self._whole = {unicodedata.normalize("NFC", name): name for name in names}
        self._by_last = collections.defaultdict(list)
        for written, name in self._whole.items():
            self._by_last[PurePosixPath(written).name].append(name)

    def __call__(self, cell: str) -> list[str]:
        """Several, if the cell names no folder and they differ in nothing else."""
        written = cell.strip().replace("\\", "/")
        spellings = [written, re.sub(r"\.[A-Za-z][A-Za-z0-9]{1,3}$", "", written)]
        for depth in range(written.count("/") + 1):
            for spelling in spellings:
                if (tail := spelling.split("/", depth)[-1]) in self._whole:
                    return [self._whole[tail]]
        return next((self._by_last[each] for each in spellings if each in self._by_last), [])


def by_clip(path: Path, entries: Iterable[tuple[str, Row]], names: Sequence[str]) -> dict[str, Row]:
    """The row of each of `names`, from rows under the cells that name them. Other clips' are passed over."""
    find, rows = ClipNames(names), dict[str, Row]()
    repeated, conflicting = list[str](), list[str]()
    for cell, row in entries:
        for name in find(cell):
            if name in rows:
                (repeated if rows[name] == row else conflicting).append(name)
            rows[name] = row
    if conflicting:
        raise InputError(f"{path}: two values for {name_some(sorted(set(conflicting)))}")
    if repeated:
        logging.warning("%s: the same row twice for %s", path, name_some(sorted(set(repeated))))
    if missing := [name for name in names if name not in rows]:
        raise InputError(f"{path}: no row for {name_some(missing)}")
    return rows


def read_table(path: Path, text: str, beside: Sequence[str] = ()) -> list[tuple[str, Row]] | None:
    """Each row under its clip's cell, by lower-case column.

    None if there is no header: a line with a column of clips, and another, which must be one of any `beside`.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines[:_LAST_HEADER_LINE]):
        for delimiter in DELIMITERS:
            # With no empty cells at its end, where half of a decimal could hide.
            header = [column_name(cell) for cell in cells_of(line.rstrip(f"{delimiter} "), delimiter)]
            key = next((name for name in _NAME_COLUMNS if name in header), None)
            if key and any(name in beside if beside else name not in (key, "") for name in header):
                rows = _rows(path, "\n".join(lines[number + 1 :]), delimiter, header, number + 1)
                return [(row.pop(key), row) for row in rows]
    return None


def column_name(cell: str) -> str:
    return "_".join(cell.lower().split())


def cells_of(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader(line, delimiter), [])]


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _rows(path: Path, text: str, delimiter: str, header: Sequence[str], lines_before: int) -> list[Row]:
    if twice := [name for name, count in collections.Counter(header).items() if name and count > 1]:
        raise InputError(f"{path}: two columns are called {name_some(twice)}")
    reader, rows = _reader(text, delimiter), []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells] + [""] * len(header)
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {lines_before + reader.line_num}: more cells than columns; "
                    f"put quotes round a value that holds {delimiter!r}, such as a decimal comma"
                )
            rows.append({name: cell for name, cell in zip(header, cells, strict=False) if name})
    except csv.Error as error:
        raise InputError(f"{path}, line {lines_before + reader.line_num}: {error}") from error
    return rows
