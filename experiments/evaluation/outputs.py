"""The evaluator's text files."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from experiments.evaluation.conditions import Conditions, is_number
from experiments.evaluation.scoring import COLUMNS
from experiments.evaluation.summary import Scores
from signal_core.atomic import atomic_path


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def format_score(value: float | None, metric: str, sign: str = "") -> str:
    return "n/a" if value is None else f"{value:{sign}z.{COLUMNS[metric].digits}f}"


def mean_rows(summary: Mapping) -> list[list[str]]:
    """A header, then each system's means."""
    return [["System", *(COLUMNS[metric].label for metric in summary["metrics"])]] + [
        [system, *(format_score(estimate["mean"], metric) for metric, estimate in row.items())]
        for system, row in summary["systems"].items()
    ]


def left_out_note(summary: Mapping) -> str:
    """One line on the means that do not cover every file, or nothing."""
    total = summary["data"]["files"]
    used = {m: max(row[m]["files"] for row in summary["systems"].values()) for m in summary["metrics"]}
    counts = [f"{COLUMNS[metric].label} {total - count}" for metric, count in used.items() if count < total]
    return f"Unscorable and left out, of {total} files: {', '.join(counts)}." if counts else ""


def scores_csv(scores: Scores, summary: Mapping, conditions: Conditions) -> str:
    """A row for each system and clip. An unscorable cell is empty."""
    text = io.StringIO()
    writer = csv.writer(text)
    own = ["system", "file", *summary["metrics"]]
    writer.writerow([*own, *(f"given_{name}" if name in own else as_text(name) for name in conditions)])
    for system in summary["systems"]:
        for name, clip in scores.items():
            cells = ["" if isinstance(score, str) else f"{score:.6f}" for score in clip[system].values()]
            labels = [v[name] if is_number(v[name]) else as_text(v[name]) for v in conditions.values()]
            writer.writerow([as_text(system), as_text(name), *cells, *labels])
    return text.getvalue()


def as_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
