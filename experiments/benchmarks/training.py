"""The trainer's own update and input pipeline, for any config."""

import ast
import contextlib
import itertools
import runpy
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import jax
from ml_collections import ConfigDict

from data_pipelines import loader
from data_pipelines.sources import build_sources
from enhancer.process import prepare_for_experiments
from experiments import configs
from experiments.benchmarks.timing import Row
from experiments.training import parallel, settings, start
from experiments.training.stepper import Stepper
from signal_core.errors import InputError

_READS_A_CORPUS = ("mixture", "pairs")


def load_config(words: Sequence[str]) -> ConfigDict:
    """From a config's name or file, with any :VARIANT, then FIELD=VALUE for each change."""
    name, *variant = words[0].split(":", 1)
    path = Path(name) if name.endswith(".py") else Path(configs.__file__).with_name(f"{name}.py")
    if not path.is_file():
        raise InputError(f"{name}: no such config")
    config = runpy.run_path(str(path))["get_config"](*variant).lock()
    for change in words[1:]:
        field, _, value = change.partition("=")
        with contextlib.suppress(ValueError, SyntaxError):  # What is not a literal is a string.
            value = ast.literal_eval(value)
        try:
            config.update_from_flattened_dict({field: value})
        except (KeyError, AttributeError, TypeError) as error:
            raise InputError(f"cannot apply {change} to {name}: {error}".splitlines()[0]) from error
    if config.data.kind in _READS_A_CORPUS and not config.data.root:
        config.data = {
            "kind": "synthetic",
            "sample_rates": config.data.sample_rates,
            "seconds": config.data.seconds,
        }
    return config


class Trial(Stepper):
    """A run from random weights that is timed instead of saved. Building one compiles its updates."""

    def __init__(self, config: ConfigDict) -> None:
        settings.check(config)
        parallel.check_batch(config.batch_size, config.accumulate)
        self._config = config
        stream = loader.Stream(build_sources(config.data.to_dict(), "train"), config.seed, config.batch_size)
        origin = start.from_scratch(config, stream.sources)
        super().__init__(config, origin.module, stream, origin.state)
        self._parameters = sum(leaf.size for leaf in jax.tree.leaves(origin.state.params))
        began = time.perf_counter()
        self._run(0)
        self._first_seconds = time.perf_counter() - began

    def __enter__(self) -> Self:
        return self

    def measure(self, seconds: float) -> list[Row]:
        """Rows for training as it runs, for the input pipeline alone, and for the step alone."""
        config = self._config
        whole = self._run(seconds)

        began, count = time.perf_counter(), 0
        # Whole rounds of the sources, so that each batch still goes to its own update.
        while not count or time.perf_counter() - began < seconds / 3:
            held = jax.block_until_ready([next(self._batches) for _ in self._stream.sources])
            count += len(held)
        batch_seconds = (time.perf_counter() - began) / count

        self._batches.close()
        self._batches = (batch for batch in itertools.cycle(held))
        alone = self._run(seconds / 2)
        return [
            {
                "case": "with input",
                "data": f"{config.data.kind}, batch {config.batch_size}",
                "parameters": self._parameters,
                "first_seconds": self._first_seconds,
                **whole,
                "busy": min(1.0, alone["seconds"] / whole["seconds"]),
            },
            {"case": "step alone", **alone},
            {
                "case": "input alone",
                "seconds": batch_seconds,
                "examples_per_second": config.batch_size / batch_seconds,
            },
        ]

    def _run(self, seconds: float) -> dict[str, float]:
        began, first_step = time.perf_counter(), self.step
        while self.step - first_step < 2 * len(self._stream.sources) or time.perf_counter() - began < seconds:
            self.advance(settings.step_limit(self._config))
        figures = self.collect()
        kept = ("examples_per_second", "audio_seconds_per_second", "input_wait", "skipped_steps")
        return {"seconds": figures["step_seconds"]} | {
            name: figures[name] for name in kept if name in figures
        }


def train_steps(config: list[str], seconds: float) -> list[Row]:
    loaded = load_config(config)
    # As the training script does.
    prepare_for_experiments(loaded.split_cpu)
    parallel.split_cpu(loaded)
    with Trial(loaded) as trial:
        return trial.measure(seconds)
