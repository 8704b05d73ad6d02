"""A model on signals from outside its training generator: the tables by kind, and SNR out against SNR in."""

import zlib
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.radio.classical import BLIND_FILTERS, Filter
from experiments.radio.comparison import ORACLE, best_blind, compare, means
from experiments.radio.probes import HARD_CASES, KINDS, RECEIVED, Probe
from experiments.tables import markdown_table
from signal_core.metrics import snr

CURVE_SNRS_DB = (-25, -20, -15, -10, 0, 10, 20)
NO_NOISE_DB = 200


def _pairs(
    name: str, probe: Probe, snr_db: float, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return [probe.pair(rng, snr_db) for _ in range(count)]


def kinds_table(label: str, model: Filter, count: int, seed: int) -> str:
    systems = [*BLIND_FILTERS, ORACLE, label]
    rows = [["Signal", *systems, "Lead", "Worst", "From 20 dB"]]
    for name, probe in KINDS.items():
        scores = compare(_pairs(name, probe, -10, count, seed), {label: model})["SNR"]
        mean = means(scores)
        high = np.mean([snr(clean, model(noisy)) for noisy, clean in _pairs(name, probe, 20, count, seed)])
        figures = [
            *(mean[system] for system in systems),
            mean[label] - best_blind(mean),
            min(scores[label]),
            high,
        ]
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    return markdown_table(rows)


def hard_cases_table(label: str, model: Filter, count: int, seed: int) -> str:
    rows = [["Signal", "From -10 dB", "From 5 dB", "From 20 dB", "No noise"]]
    for name, probe in HARD_CASES.items():
        rows.append([name])
        for snr_db in (-10, 5, 20, NO_NOISE_DB):
            mean = means(compare(_pairs(name, probe, snr_db, count, seed), {label: model})["SNR"])
            rows[-1].append(f"{mean[label]:.1f}" + f" ({best_blind(mean):.1f})" * (snr_db != NO_NOISE_DB))
    return markdown_table(rows)


def received_table(model: Filter, count: int, seed: int) -> str:
    """Every row has the same chirps."""
    rows = [["A -10 dB chirp in", "Real", "Worst", "IQ", "Worst"]]
    for name, probe in RECEIVED.items():
        rows.append([name])
        for iq in (False, True):
            pairs = (_pairs(str(index), probe._replace(iq=iq), -10, 1, seed)[0] for index in range(count))
            scores = [snr(clean, model(noisy)) for noisy, clean in pairs]
            rows[-1] += [f"{np.mean(scores):.1f}", f"{min(scores):.1f}"]
    return markdown_table(rows)


def plot_curves(label: str, model: Filter, count: int, seed: int, path: Path) -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    names = [name for name in KINDS if name != "Falling chirp"]
    for axes, name in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, names, strict=True):
        points = [
            means(compare(_pairs(name, KINDS[name], snr_db, count, seed), {label: model})["SNR"])
            for snr_db in CURVE_SNRS_DB
        ]
        axes.plot(CURVE_SNRS_DB, [point[label] for point in points], "o-", label=label)
        axes.plot(CURVE_SNRS_DB, [best_blind(point) for point in points], "s-", label="Best blind filter")
        axes.plot(CURVE_SNRS_DB, [point[ORACLE] for point in points], "--", label=ORACLE)
        axes.plot(CURVE_SNRS_DB, CURVE_SNRS_DB, ":", color="grey", label="Unprocessed")
        axes.set(title=name, ylim=(-10, None))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("SNR in (dB)")
    figure.supylabel("SNR out (dB)")
    figure.savefig(path, dpi=80)
