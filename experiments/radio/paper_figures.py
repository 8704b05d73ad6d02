"""The paper's Figures 3 and 4: SNR and SSIM on its three radio datasets."""

import functools
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import enhancer
from data_pipelines.radio.paper import SEGMENT, carrier_signal
from data_pipelines.radio.source import DATASETS, make_source
from experiments.radio.bound import at_the_bound
from experiments.radio.classical import Filter
from experiments.radio.comparison import compare, means
from experiments.tables import markdown_table
from signal_core.metrics import snr, ssim

# Each run is named for its dataset, and for whether its clean signals are fixed.
RUNS = {dataset + "_fixed" * fixed: (dataset, fixed) for fixed in (False, True) for dataset in DATASETS}
PUBLISHED = {
    "SNR": {"radio_0db": 34.49, "radio_-10db": 35.24, "modulated_-10db": 18.62},
    "SSIM": {"radio_0db": 0.99, "radio_-10db": 0.99, "modulated_-10db": 0.72},
}
BOUND = "Cramér-Rao bound"
_FIGURES = {"SNR": "figure_3_snr.png", "SSIM": "figure_4_ssim.png"}


def train_runs(folder: Path, steps: int, background: str = "") -> None:
    """Trains FracFusion as printed in each setting. A finished run is left alone; a paused one resumes."""
    from experiments.configs.fracfusion_radio import get_config
    from experiments.training.loop import train_to_the_end

    for name, (dataset, fixed) in RUNS.items():
        config = get_config()
        config.steps = steps
        if jax.default_backend() == "cpu":  # One example at a time is as fast there, in far less memory.
            config.accumulate = max(config.batch_size // jax.device_count(), 1)
        config.data.update(dataset=dataset, fixed_signals=fixed, root=background)
        train_to_the_end(config, folder / name)


def open_runs(folder: Path) -> dict[str, tuple[int, Filter]]:
    """Each run's best model, and the steps that it had trained for."""
    models = {name: enhancer.load(folder / name / "model.safetensors") for name in RUNS}
    return {
        name: (model.saved.provenance["steps"], functools.partial(model, sample_rate=None))
        for name, model in models.items()
    }


def paper_tables(
    models: Mapping[str, Filter],
    runs: Mapping[str, tuple[int, Filter]],
    count: int,
    seed: int,
    background: str,
    folder: Path,
) -> str:
    """Scores `models` in every setting and each of `runs` in its own, and draws the figures in `folder`."""
    scores: dict[str, dict[str, dict[str, float]]] = {metric: {} for metric in PUBLISHED}
    for name, (dataset, fixed) in RUNS.items():
        source = make_source("test", dataset=dataset, root=background, samples=SEGMENT, fixed_signals=fixed)
        examples = list(source.examples(seed, count))
        pairs = [(noisy, clean) for _, noisy, clean in examples]
        systems = ({"FracFusion": runs[name][1]} if runs else {}) | dict(models)
        title = DATASETS[dataset].title + ", fixed" * fixed
        for metric, by_system in compare(pairs, systems, {"SNR": snr, "SSIM": ssim}).items():
            scores[metric][title] = means(by_system) | {"FracFusion, published": PUBLISHED[metric][dataset]}
        # Fixed signals could be recognised, which no bound on estimating them limits.
        if DATASETS[dataset].signal is carrier_signal and not fixed:
            scores["SNR"][title][BOUND] = float(
                np.mean([snr(each[2], at_the_bound(*each)) for each in examples])
            )

    tables = []
    for metric, by_setting in scores.items():
        names = dict.fromkeys(system for setting in by_setting.values() for system in setting)
        grid = {name: [setting.get(name, np.nan) for setting in by_setting.values()] for name in names}
        rows = [
            [name, *("-" if np.isnan(value) else f"{value:.2f}" for value in values)]
            for name, values in grid.items()
        ]
        tables.append(markdown_table([[metric, *by_setting], *rows]))
        _plot(metric, list(by_setting), grid, folder / _FIGURES[metric])
    noise = f"recorded ({Path(background).name})" if background else "a synthetic stand-in"
    notes = f"The background noise is {noise}.\n"
    if runs:
        steps = ", ".join(f"{runs[name][0]}" for name in RUNS)
        notes += f"From left to right, FracFusion's weights are those of steps {steps}.\n"
    return "\n".join([*tables, notes])


def _plot(metric: str, settings: list[str], grid: Mapping[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=[colormaps["Paired"](index) for index in range(12)])
    width = 0.85 / len(grid)
    for index, (name, values) in enumerate(grid.items()):
        axes.bar(np.arange(len(settings)) + (index - (len(grid) - 1) / 2) * width, values, width, label=name)
    axes.set_xticks(range(len(settings)), [setting.replace(", ", "\n") for setting in settings])
    axes.set_ylabel("SNR out (dB)" if metric == "SNR" else metric)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside right upper")
    figure.savefig(path, dpi=80)
