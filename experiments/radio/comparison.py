"""Scores a model beside the blind filters and the oracle mask."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from experiments.radio.classical import BLIND_FILTERS, Filter, Waveform, oracle_mask
from signal_core.metrics import snr

NOISY, ORACLE = "Noisy", "Oracle mask"
Metric = Callable[[Waveform, Waveform], float]


def compare(
    pairs: Iterable[tuple[Waveform, Waveform]],
    models: Mapping[str, Filter],
    metrics: Mapping[str, Metric] | None = None,
) -> dict[str, dict[str, list[float]]]:
    """The score of every (noisy, clean) pair, by metric and then by system. The default metric is "SNR"."""
    metrics = metrics or {"SNR": snr}
    scores: dict[str, dict[str, list[float]]] = {name: {} for name in metrics}
    for noisy, clean in pairs:
        estimates = {
            NOISY: noisy,
            **{name: apply(noisy) for name, apply in BLIND_FILTERS.items()},
            ORACLE: oracle_mask(noisy, clean),
            **{name: apply(noisy) for name, apply in models.items()},
        }
        for name, metric in metrics.items():
            for system, estimate in estimates.items():
                scores[name].setdefault(system, []).append(metric(clean, estimate))
    return scores


def means(scores: Mapping[str, list[float]]) -> dict[str, float]:
    return {system: float(np.mean(values)) for system, values in scores.items()}


def best_blind(mean_scores: Mapping[str, float]) -> float:
    return max(mean_scores[name] for name in BLIND_FILTERS)
