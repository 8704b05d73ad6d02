"""What each clip was recorded in, such as its noise and SNR, from a user's table."""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

from experiments.evaluation.clip_table import by_clip, read_table, read_text
from signal_core.errors import InputError, name_some

Conditions = dict[str, dict[str, str]]  # Column, then clip.

SNR = "snr_db"
_SNR_HEADER = re.compile(r"snr(_?[(\[]?db[)\]]?)?")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_MAX_NUMBER_GROUPS, _SNR_STEP_DB = 10, 5
_MAX_GROUPS = 200


def read_conditions(path: Path, names: Sequence[str]) -> Conditions:
    """Reads a table with a column `file`. Every other column is a condition."""
    table = read_table(path, read_text(path))
    if table is None:
        raise InputError(f"{path}: needs a header with a column file, and one for each condition")
    rows = by_clip(path, table, names)
    conditions: Conditions = {}
    for header in rows[names[0]]:
        column, values = SNR if _SNR_HEADER.fullmatch(header) else header, {n: rows[n][header] for n in names}
        if column in conditions:
            raise InputError(f"{path}: two columns hold the SNR")
        if column == SNR:
            values = {name: _decibels(text, path, name) for name, text in values.items()}
        elif all(map(_NUMBER.fullmatch, values.values())):
            values = {name: text.replace(",", ".") for name, text in values.items()}
        conditions[column] = values
    if crowded := [
        name for name, values in conditions.items() if len(group_clips(name, values)) > _MAX_GROUPS
    ]:
        logging.warning("%s: left out %s, with over %d values", path, name_some(crowded), _MAX_GROUPS)
    return {column: values for column, values in conditions.items() if column not in crowded}


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and "," not in text


def group_clips(column: str, values: dict[str, str]) -> dict[str, list[str]]:
    """The clips under each label, in order. Many distinct numbers are gathered into ranges."""
    numeric = all(map(is_number, values.values()))
    step = 0.0
    if numeric and len(numbers := set(map(float, values.values()))) > _MAX_NUMBER_GROUPS:
        step = _SNR_STEP_DB if column == SNR else _round_step(max(numbers) - min(numbers))
    groups: dict[str, list[str]] = {}
    for name, label in sorted(values.items(), key=lambda item: float(item[1]) if numeric else item[1]):
        if step:
            low = math.floor(round(float(label) / step, 9)) * step
            label = f"{low:g} to {low + step:g}"
        groups.setdefault(label, []).append(name)
    return groups


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which cuts `span` into about six ranges or fewer."""
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 6)


def _decibels(text: str, path: Path, name: str) -> str:
    number = re.sub(r"\s*db$", "", text.replace("\N{MINUS SIGN}", "-"), flags=re.IGNORECASE)
    if not _NUMBER.fullmatch(number):
        raise InputError(f"{path}: the SNR of {name} is {text!r}, not a finite number")
    return f"{float(number.replace(',', '.')):g}"
