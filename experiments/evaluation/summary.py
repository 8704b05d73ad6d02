"""From each clip's scores to means, intervals and paired differences."""

import importlib.metadata
import itertools
import platform
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from experiments.evaluation.conditions import Conditions, group_clips
from experiments.evaluation.scoring import ClipScores

Scores = Mapping[str, ClipScores]  # By clip.
Table = Float[np.ndarray, "clips systems"]

RESAMPLES = 2000
_PACKAGES = "fracfusion-jax jax numpy onnxruntime pesq pystoi scikit-image scipy soundfile soxr speechmos"


def summarise(scores: Scores, conditions: Conditions) -> dict:
    """The statistics of `summary.json`. `differences[a][b]` is a minus b, for each b listed before a."""
    first = next(iter(scores.values()))
    systems, chosen = list(first), list(next(iter(first.values())))
    means: dict = {system: {} for system in systems}
    differences: dict = {a: {b: {} for b in systems[:index]} for index, a in enumerate(systems) if index}
    groups = {column: group_clips(column, values) for column, values in conditions.items()}
    by_condition: dict = {
        column: {
            label: {"files": len(members), "systems": {system: {} for system in systems}}
            for label, members in labelled.items()
        }
        for column, labelled in groups.items()
    }
    for metric in chosen:
        names, table = _common_scores(scores, systems, metric)
        resampled = bootstrap_means(table)
        for index, system in enumerate(systems):
            means[system][metric] = _estimate(table[:, index], resampled[:, index])
        for (i, b), (j, a) in itertools.combinations(enumerate(systems), 2):
            differences[a][b][metric] = _estimate(
                table[:, j] - table[:, i], resampled[:, j] - resampled[:, i]
            )
        for column, labelled in groups.items():
            for label, members in labelled.items():
                for system, values in zip(systems, table[np.isin(names, members)].T, strict=True):
                    by_condition[column][label]["systems"][system][metric] = _mean(values)
    return {
        "metrics": chosen,
        "systems": means,
        "differences": differences,
        "conditions": by_condition,
        "unscorable": [
            {"system": system, "file": name, "metric": metric, "reason": score}
            for name, clip in scores.items()
            for system, row in clip.items()
            for metric, score in row.items()
            if isinstance(score, str)
        ],
        "bootstrap": {"resamples": RESAMPLES, "level": 0.95, "method": "percentile, over files"},
    }


def package_versions() -> dict[str, str]:
    """Of Python, and of the installed packages that can change a score."""
    installed = (found for name in _PACKAGES.split() for found in importlib.metadata.distributions(name=name))
    return {"python": platform.python_version()} | {found.name: found.version for found in installed}


def _common_scores(scores: Scores, systems: Sequence[str], metric: str) -> tuple[np.ndarray, Table]:
    """The clips that every system could be scored on, so that no mean gains by losing its hardest clips.

    A system with no score at all keeps a column of NaN and does not empty the others'.
    """
    cells = [[clip[system][metric] for system in systems] for clip in scores.values()]
    table = np.array([[np.nan if isinstance(cell, str) else cell for cell in row] for row in cells])
    missing = np.isnan(table)
    common = ~missing[:, ~missing.all(axis=0)].any(axis=1)
    return np.array(list(scores))[common], table[common]


def bootstrap_means(table: Table) -> Float[np.ndarray, "resamples systems"]:
    """Every system gets the same resampled clips, which is what pairs their differences."""
    if len(table) == 0:
        return table
    generator = np.random.default_rng(0)
    return np.array([generator.choice(table, len(table)).mean(axis=0) for _ in range(RESAMPLES)])


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if np.isfinite(values).any() else None


def _estimate(values: np.ndarray, resampled: np.ndarray) -> dict:
    count = int(np.isfinite(values).sum())
    interval = np.percentile(resampled, (2.5, 97.5)).tolist() if count > 1 else None
    return {"mean": _mean(values), "ci95": interval, "files": count}
