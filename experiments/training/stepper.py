"""Keeps the devices fed, and reads their figures only when asked."""

import contextlib
import math
import time

import jax
import numpy as np
from ml_collections import ConfigDict

from data_pipelines import loader
from data_pipelines.source import Source
from enhancer.engine.policy import policy_of
from experiments.training import parallel
from experiments.training.update import Figures, State, make_update
from signal_core.waveform_model import WaveformModel

# The host queues this many steps ahead: enough to hide its own work, and few enough to stop promptly.
_RUN_AHEAD = 3


class Stepper(contextlib.AbstractContextManager["Stepper"]):
    """Runs updates.

    Attributes:
      step: Steps dispatched since the run began.
      bad_streak: Non-finite steps in a row at the last `collect`, and `worst_streak` the most so far.
    """

    def __init__(
        self, config: ConfigDict, module: WaveformModel, stream: loader.Stream, state: State
    ) -> None:
        self.step = int(state.step)
        self.bad_streak = self.worst_streak = 0
        self._stream = stream
        self._state = parallel.replicate(state)
        self._updates = {
            id(source): make_update(config, module, source, _parts(config, source, stream.sources[0]))
            for source in stream.sources
        }
        self._batches = loader.load(stream, self.step, config.loader, config.loader_threads, parallel.shard)
        self._totals: dict[int, jax.Array] = {}
        self._speech = policy_of(module.spec).audible
        self._example_seconds: dict[int, float] = {}  # By source, once its update has been compiled.
        self._pending: list[Figures] = []
        self._restart_timing()

    def __exit__(self, *exception: object) -> None:
        self._batches.close()

    def _restart_timing(self) -> None:
        self._timed_steps, self._audio_seconds, self._waited, self._began = 0, 0.0, 0.0, 0.0

    def advance(self, total: int) -> None:
        """Dispatches one update of a run of `total` steps."""
        if total not in self._totals:
            self._totals[total] = parallel.replicate(np.int32(total))
        asked = time.perf_counter()
        batch = next(self._batches)
        waited = time.perf_counter() - asked
        source = self._stream.source_at(self.step)
        index = id(source)
        self._state, figures = self._updates[index](self._state, batch, self._totals[total])
        self._pending.append(figures)
        self.step += 1
        if index not in self._example_seconds:
            rows = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), batch)
            self._example_seconds[index] = (
                jax.eval_shape(source.render, rows).noisy.shape[1] / source.sample_rate
            )
            figures.values.block_until_ready()
            self._restart_timing()  # That step was mostly compilation.
            return
        self._began = self._began or asked
        self._timed_steps += 1
        self._waited += waited
        self._audio_seconds += self._example_seconds[index] * self._stream.batch_size
        if len(self._pending) > _RUN_AHEAD:
            self._pending[-1 - _RUN_AHEAD].values.block_until_ready()

    def wait(self) -> None:
        """Returns when the devices have caught up."""
        self._state.step.block_until_ready()

    def collect(self) -> dict[str, float]:
        """Means over the steps since the last call. Speeds leave out compiling, validating and saving."""
        self.wait()
        elapsed = time.perf_counter() - self._began
        table = np.stack([figures.values for figures in parallel.unreplicate(self._pending)])
        columns = dict(zip(self._pending[0].names, table.T, strict=True))
        finite = columns.pop("finite").astype(bool)
        for good in finite:
            self.bad_streak = 0 if good else self.bad_streak + 1
            self.worst_streak = max(self.worst_streak, self.bad_streak)
        means = {
            name: float(column[finite].mean()) if finite.any() else math.nan
            for name, column in columns.items()
        }
        means |= {"learning_rate": float(columns["learning_rate"][-1]), "skipped_steps": int((~finite).sum())}
        if self._timed_steps:
            means["step_seconds"] = elapsed / self._timed_steps
            means["examples_per_second"] = self._timed_steps * self._stream.batch_size / elapsed
            means["input_wait"] = self._waited / elapsed
            if self._speech:
                means["audio_seconds_per_second"] = self._audio_seconds / elapsed
        self._pending.clear()
        self._restart_timing()
        return means

    def state(self) -> State:
        """The current state, on the host."""
        return parallel.unreplicate(self._state)


def _parts(config: ConfigDict, source: Source, first: Source) -> int:
    """`config.accumulate`, or more for examples larger than `first`'s, so that they need no more memory."""
    rows = config.batch_size // jax.device_count()
    if parallel.core_to_a_device():
        return rows  # One example at a time stays in the core's cache.
    if source is first:
        return config.accumulate
    size, usual = (
        sum(rows.nbytes for rows in each.draw(0, np.arange(1)).values()) for each in (source, first)
    )
    least = min(config.accumulate * max(round(size / usual), 1), rows)
    return next(parts for parts in range(least, rows + 1) if rows % parts == 0)
