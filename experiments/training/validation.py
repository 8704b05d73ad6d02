"""Scores of the averaged weights on a fixed set of held-out examples."""

import collections
import contextlib
import functools
import importlib.util
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Inexact, PyTree
from ml_collections import ConfigDict

from data_pipelines.source import Source
from enhancer.engine.policy import policy_of
from enhancer.saved.model_file import as_variables
from experiments.objective import Objective
from signal_core import metrics
from signal_core.errors import InputError
from signal_core.waveform_model import WaveformModel

_RATIOS = ("si_sdr", "snr")
# The speech metrics, and what each needs installed.
_PACKAGES = {"pesq": "pesq", "stoi": "pystoi", "lost": "numpy", "least_kept": "numpy"}
_LOWER_IS_BETTER = ("loss", "lost")


class Example(NamedTuple):
    noisy: Inexact[np.ndarray, " samples"]
    clean: Inexact[np.ndarray, " samples"]
    enhanced: Inexact[np.ndarray, " samples"]
    sample_rate: int


class Validator:
    def __init__(self, config: ConfigDict, module: WaveformModel, sources: Sequence[Source]) -> None:
        self._settings = config.validation
        self._metrics = _usable_metrics(self._settings, module)
        self._sources = sources
        objective = Objective(module, config.loss.to_dict())
        self._passes: list[Any] = [
            jax.jit(functools.partial(_run, module, objective, source)) for source in sources
        ]
        # Equal batches, for one compilation. Examples that fill up the last count for the loss alone.
        self._rows = min(self._settings.batch_size, self._settings.examples)

    def _draw(self, source: Source, first: int) -> dict[str, np.ndarray]:
        return source.draw(self._settings.seed, first + np.arange(self._rows))

    def fingerprint(self) -> str:
        """Of the examples. Scores compare only where it is the same."""
        crc = 0
        for source in self._sources:
            for first in range(0, self._settings.examples, self._rows):
                for rows in self._draw(source, first).values():
                    crc = zlib.crc32(rows.tobytes(), crc)
        return f"{crc:08x}"

    def compile(self, params: PyTree) -> None:
        """Optional: lets a thread do this while training goes on."""
        self._passes = [
            run.lower(params, self._draw(source, 0)).compile()
            for run, source in zip(self._passes, self._sources, strict=True)
        ]

    def __call__(self, params: PyTree, of_input: bool = False) -> tuple[dict[str, float], list[Example]]:
        """Mean figures, and the first few examples. `of_input` adds the noisy input's, as `input_NAME`."""
        params = jax.device_put(params)
        values = collections.defaultdict(list)
        shown: list[Example] = []
        for run, source in zip(self._passes, self._sources, strict=True):
            for first in range(0, self._settings.examples, self._rows):
                waveforms, scalars = jax.device_get(run(params, self._draw(source, first)))
                for name, value in scalars.items():
                    values[name].append(value)
                for row in range(min(self._rows, self._settings.examples - first)):
                    noisy, clean, enhanced = (waveform[row] for waveform in waveforms)
                    example = Example(noisy, clean, enhanced, source.sample_rate)
                    scores = self._score(example)
                    if of_input:
                        unchanged = self._score(example._replace(enhanced=noisy))
                        scores |= {f"input_{name}": value for name, value in unchanged.items()}
                    for name, value in scores.items():
                        values[name].append(value)
                    if len(shown) < self._settings.media:
                        shown.append(example)
        return {name: float(np.mean(column)) for name, column in values.items()}, shown

    def _score(self, example: Example) -> dict[str, float]:
        muted = example.clean.any() and not example.enhanced.any()
        if muted or not np.isfinite(example.enhanced).all():
            return dict.fromkeys(self._metrics, math.nan)  # Leaving it out would flatter a broken model.
        scores = {}
        for name in self._metrics:
            rate = () if name in _RATIOS else (example.sample_rate,)
            with contextlib.suppress(metrics.Unscorable):  # An example with no speech in it, say.
                scores[name] = getattr(metrics, name)(example.clean, example.enhanced, *rate)
        return scores

    def score(self, figures: Mapping[str, float]) -> float:
        """The figure that picks the best checkpoint, signed so that higher is better."""
        figure = figures.get(self._settings.best, math.nan)
        return -figure if self._settings.best in _LOWER_IS_BETTER else figure


def _run(
    module: WaveformModel,
    objective: Callable[..., Any],
    source: Source,
    params: PyTree,
    drawn: Mapping[str, Array],
) -> tuple[tuple[Array, Array, Array], dict[str, Array]]:
    pair = source.render(drawn)
    enhanced, sown = module.apply(as_variables(params), pair.noisy, source.sample_rate, mutable=["summaries"])
    scalars = {"loss": objective(params, pair, source.sample_rate)[0]}
    for path, value in jax.tree.leaves_with_path(sown.get("summaries", {})):
        name = "/".join(key.key for key in path if isinstance(key, jax.tree_util.DictKey))
        scalars[name] = value.astype(np.float32).mean()
    return (pair.noisy, pair.clean, enhanced), scalars


def _usable_metrics(settings: ConfigDict, module: WaveformModel) -> list[str]:
    known = (*_RATIOS, *_PACKAGES)
    wanted = dict.fromkeys([*settings.metrics, *({settings.best} - {"loss"})])
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"config.validation has no metric {unknown[0]!r}; expected {', '.join(known)}")
    speech = policy_of(module.spec).audible
    usable = [
        name for name in wanted if name in _RATIOS or (speech and importlib.util.find_spec(_PACKAGES[name]))
    ]
    if settings.best not in (*usable, "loss"):
        raise InputError(
            f"validation.best={settings.best} needs a speech model and the {_PACKAGES[settings.best]} package"
        )
    return usable
