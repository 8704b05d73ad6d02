"""Trains variants of FracFusion on equal budgets and compares them."""

import copy
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from ml_collections import ConfigDict
from scipy import stats

import enhancer
from enhancer import registry
from experiments.evaluation import evaluate
from experiments.tables import markdown_table
from experiments.training import loop, settings
from signal_core.errors import InputError
from signal_core.json_types import Json

FULL = "full"
VARIANTS: dict[str, dict[str, Json]] = {
    FULL: {},
    "stft_twice": {"second_view": "stft"},
    "no_pcf": {"use_pcf": False},
    "no_eaf": {"use_eaf": False},
    "no_fscam_sa": {"use_structure": False},
    "paper_kernel": {"kernel": "paper", "initial_order": 0.5},
    "order_per_frame": {"order_choice": "per_frame"},
}
METRICS = ("pesq", "csig", "cbak", "covl", "ssnr", "stoi", "si_sdr")
# By variant and metric, the test-set mean of each seed's run.
Scores = Mapping[str, Mapping[str, Sequence[float]]]


def count_parameters(config: ConfigDict, **changes: Json) -> int:
    module = registry.build(config.architecture, settings.as_json(config)["model"] | changes)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 4096), np.float32), 16000))
    return sum(leaf.size for leaf in jax.tree.leaves(shapes["params"]))


def matching_plain_width(config: ConfigDict) -> int:
    """The width at which plain convolutions have as many parameters as FSCAM and the SA block."""
    one, two = (count_parameters(config, use_structure=False, plain_width=width) for width in (1, 2))
    return max(1 + round((count_parameters(config) - one) / (two - one)), 1)


def train_variants(config: ConfigDict, workdir: Path, variants: Sequence[str], seeds: int) -> None:
    """Runs that share a seed see the same examples in the same order."""
    if unknown := set(variants) - set(VARIANTS):
        raise InputError(f"no variant {', '.join(sorted(unknown))}; expected {', '.join(VARIANTS)}")
    for name in variants:
        variant = copy.deepcopy(config)
        variant.model.update(VARIANTS[name])
        if name == "no_fscam_sa":
            variant.model.plain_width = matching_plain_width(config)
        for seed in range(seeds):
            run = copy.deepcopy(variant)
            run.seed = seed
            loop.train_to_the_end(run, workdir / f"{name}_{seed}")


def score_variants(
    workdir: Path, variants: Sequence[str], seeds: int, noisy_dir: str, clean_dir: str
) -> Scores:
    runs = [f"{name}_{seed}" for name in variants for seed in range(seeds)]
    models = {run: enhancer.load(workdir / run / "model.safetensors") for run in runs}
    result = evaluate(models, noisy_dir, clean_dir, metrics=METRICS)
    return {
        name: {
            metric: [result.mean(f"{name}_{seed}", metric) or np.nan for seed in range(seeds)]
            for metric in METRICS
        }
        for name in variants
    }


def mean_and_interval(values: Sequence[float] | Float[np.ndarray, " seed"]) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval by Student's t."""
    return float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def write_report(scores: Scores, workdir: Path) -> str:
    """Writes ablation.json, .md and .png, and returns the table. Later rows are differences from `full`."""
    rows = [["Variant", *(metric.upper().replace("_", "-") for metric in METRICS)]]
    for name, columns in scores.items():
        relative = name != FULL and FULL in scores
        cells = []
        for metric in METRICS:
            mean, half = mean_and_interval(
                np.subtract(columns[metric], scores[FULL][metric] if relative else 0)
            )
            digits = 3 if metric == "stoi" else 2
            cells.append(f"{mean:{'+' if relative else ''}.{digits}f} ± {half:.{digits}f}")
        rows.append([name, *cells])
    figure = Figure(figsize=(13, 3), layout="constrained")
    for axes, metric, title in zip(
        figure.subplots(1, len(METRICS), sharey=True), METRICS, rows[0][1:], strict=True
    ):
        means, halves = zip(*(mean_and_interval(columns[metric]) for columns in scores.values()), strict=True)
        axes.errorbar(means, list(scores), xerr=halves, fmt="o", capsize=3)
        axes.set(title=title, ylim=(len(scores) - 0.5, -0.5))
    figure.savefig(workdir / "ablation.png", dpi=90)
    (workdir / "ablation.json").write_text(json.dumps(scores, indent=2))
    table = markdown_table(rows)
    (workdir / "ablation.md").write_text(table, encoding="utf-8")
    return table
