"""An evaluation from start to finish."""

import dataclasses
import functools
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from experiments.evaluation import outputs
from experiments.evaluation.clips import CLEAN, NOISY, Clip, pair_files, survey
from experiments.evaluation.conditions import read_conditions
from experiments.evaluation.scoring import ClipScores, choose_metrics, score_clip
from experiments.evaluation.summary import Scores, package_versions, summarise
from experiments.evaluation.systems import HIGH_PASS, System, check_labels, high_pass, render
from experiments.tables import latex_table, markdown_table
from experiments.workers import single_threaded_pool
from signal_core.errors import InputError
from signal_core.parallel import core_count, map_ahead

Folder = str | os.PathLike[str]

LOWEST_RATE, HIGHEST_RATE = 8_000, 192_000
_SECONDS_A_WORKER = 30  # Less audio than this is scored sooner than a process starts.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """`scores[file][system][metric]` is a number or the reason for none; `summary` is `summary.json`."""

    scores: Scores
    summary: dict

    def mean(self, system: str, metric: str) -> float | None:
        return self.summary["systems"][system][metric]["mean"]

    def markdown(self) -> str:
        note = outputs.left_out_note(self.summary)
        return markdown_table(outputs.mean_rows(self.summary)) + (f"\n{note}\n" if note else "")


def evaluate(
    systems: Mapping[str, System],
    noisy_dir: Folder,
    clean_dir: Folder | None = None,
    output_dir: Folder | None = None,
    *,
    metrics: Sequence[str] | None = None,
    sample_rate: int | None = None,
    conditions: Folder | None = None,
    fit_lengths: bool = False,
    workers: int | None = None,
) -> Evaluation:
    """Scores `systems` beside the noisy input and a 60 Hz high-pass.

    Args:
      systems: By label, a function `(audio [samples, channels], rate) -> audio`, such as a loaded model, or
        the `Path` of a folder of enhanced files. Functions run in this process.
      output_dir: Where to write the scores, tables and report. None writes nothing.
      metrics: Columns, or the groups "reference", "dnsmos" and "all". The default is "reference" if there
        is a `clean_dir`, and otherwise "dnsmos".
      sample_rate: Every file is resampled to this first.
      conditions: A table of each clip's conditions, such as `noise` and `snr_db`.
      fit_lengths: Pads or cuts files at the end to the reference's length, and lists them in the summary.
      workers: Scoring processes. The default is one a core.
    """
    check_labels(systems)
    _check_rate(sample_rate)
    chosen = choose_metrics(metrics, has_reference=clean_dir is not None)
    sources = {
        role: Path(path) for role, path in ((CLEAN, clean_dir), (NOISY, noisy_dir)) if path is not None
    }
    clips = pair_files(sources | {label: path for label, path in systems.items() if isinstance(path, Path)})
    labels = read_conditions(Path(conditions), [clip.name for clip in clips]) if conditions else {}
    data = survey(clips, fit_lengths)
    if output_dir is not None:
        Path(output_dir).mkdir(parents=True, exist_ok=True)

    systems = {HIGH_PASS: high_pass, **systems}
    workers = workers or min(core_count(), len(clips), 1 + int(data["seconds"] / _SECONDS_A_WORKER))
    scored = tqdm(
        _score(clips, systems, sample_rate, chosen, workers),
        "Scoring",
        len(clips),
        unit="file",
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
    scores = {clip.name: row for clip, row in zip(clips, scored, strict=True)}
    summary = summarise(scores, labels) | {
        "data": {**data, "resampled_to": sample_rate},
        "versions": package_versions(),
    }
    result = Evaluation(scores, summary)
    if output_dir is not None:
        from experiments.evaluation.report import report_html  # Workers do without matplotlib.

        folder, by_name = Path(output_dir), {clip.name: clip for clip in clips}
        outputs.write_text(folder / "scores.csv", outputs.scores_csv(scores, summary, labels))
        outputs.write_text(folder / "summary.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")
        outputs.write_text(folder / "table.md", result.markdown())
        outputs.write_text(folder / "table.tex", latex_table(outputs.mean_rows(summary)))
        page = report_html(scores, summary, labels, lambda name: render(by_name[name], systems, sample_rate))
        outputs.write_text(folder / "report.html", page)
    return result


def evaluate_rates(
    systems: Mapping[str, System],
    noisy_dir: Folder,
    clean_dir: Folder | None = None,
    output_dir: Folder | None = None,
    *,
    sample_rates: Sequence[int],
    **options: Any,
) -> dict[int, Evaluation]:
    """`evaluate` at each rate, into `output_dir/RATE`, with tables over all rates beside those folders."""
    for rate in sample_rates:
        _check_rate(rate)
    results = {}
    for rate in sample_rates:
        folder = None if output_dir is None else Path(output_dir, str(rate))
        results[rate] = evaluate(systems, noisy_dir, clean_dir, folder, sample_rate=rate, **options)
    if output_dir is not None:
        tables = {rate: outputs.mean_rows(result.summary) for rate, result in results.items()}
        rows = [["Rate (Hz)", *tables[sample_rates[0]][0]]]
        rows += [[str(rate), *row] for rate, table in tables.items() for row in table[1:]]
        outputs.write_text(Path(output_dir, "table.md"), markdown_table(rows))
        outputs.write_text(Path(output_dir, "table.tex"), latex_table(rows))
    return results


def _check_rate(rate: int | None) -> None:
    if rate is not None and not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"the sample rate must be from {LOWEST_RATE} to {HIGHEST_RATE} Hz, not {rate}")


def _score(
    clips: Sequence[Clip],
    systems: Mapping[str, System],
    sample_rate: int | None,
    chosen: Sequence[str],
    workers: int,
) -> Iterator[ClipScores]:
    """Enhances here while the workers score, staying only a few clips ahead of them."""
    rendered = (render(clip, systems, sample_rate) for clip in clips)
    score = functools.partial(score_clip, chosen=chosen)
    if workers == 1:
        yield from map(score, rendered)
        return
    with single_threaded_pool(workers) as pool:
        yield from map_ahead(pool, score, rendered, 4 * workers)
