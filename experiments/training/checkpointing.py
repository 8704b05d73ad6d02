"""Saves, validates and keeps the best. Only the leader has one.

The order is checkpoint, validation, model file, log, scoreboard, pruning. Each write is atomic and the
scoreboard marks the step as done, so a run killed between two of them repeats the rest when it resumes.
"""

import contextlib
import dataclasses
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from ml_collections import ConfigDict

from data_pipelines.source import Source
from data_pipelines.sources import build_sources
from enhancer.engine.policy import policy_of
from enhancer.saved.model_file import Provenance, SavedModel, read_model_file, write_model_file
from experiments.training import checkpoints, settings
from experiments.training.metrics_log import MetricsLog, say
from experiments.training.start import Start, from_model
from experiments.training.update import State
from experiments.training.validation import Validator
from experiments.training.workdir import Scoreboard, Workdir
from signal_core.errors import InputError


class Checkpointing:
    def __init__(
        self, config: ConfigDict, workdir: Workdir, start: Start, sources: Sequence[Source], began: float
    ) -> None:
        self._config, self._workdir, self._start, self._sources = config, workdir, start, sources
        self._began = began - start.provenance.get("seconds", 0)
        self._validator = None
        self._compiled: Future[None] | None = None
        if config.validation.examples:
            held_out = build_sources(config.data.to_dict() | config.validation.data.to_dict(), "valid")
            self._validator = Validator(config, start.module, held_out)
        self._commit = settings.commit(config)
        recorded = settings.as_json(config)
        if config.init_from:  # Its settings are the ones in force.
            in_force = start.saved_model(start.state, {})
            recorded |= {"architecture": in_force.architecture, "model": in_force.config}
        workdir.record_config(recorded, self._commit)
        step = int(start.state.step)
        self.scoreboard = Scoreboard(workdir, step, self._validator.fingerprint() if self._validator else "")
        if self.scoreboard.outdated:
            say("The validation data has changed: the best weights so far will be scored on it again")
        self.metrics_log = MetricsLog(workdir, step, self.scoreboard, config.tensorboard)

    def seconds(self) -> float:
        """The time spent on this run, by earlier commands too."""
        return time.monotonic() - self._began

    def compile(self) -> None:
        """Readies validation, in a thread. Until then, the training step has the compiler to itself."""
        if self._validator and not self._compiled:
            pool = ThreadPoolExecutor(1)
            self._compiled = pool.submit(self._validator.compile, self._start.state.weights())
            pool.shutdown(wait=False)

    def wait_until_compiled(self) -> None:
        self.compile()
        if self._compiled:
            self._compiled.result()

    def keep(self, state: State, validate: bool, scheduled: bool) -> None:
        step, config = int(state.step), self._config
        recorded = settings.without_paths(settings.as_json(config))
        provenance = Provenance(
            data=recorded["data"],
            loss=recorded["loss"],
            optimizer=recorded["optimizer"],
            train_only=config.train_only,
            batch_size=config.batch_size,
            seed=config.seed,
            dtype=config.dtype,
            steps=step,
            seconds=round(self.seconds(), 1),
            commit=self._commit,
        )
        saved = self._start.saved_model(state, provenance)
        if step != self._workdir.latest_step():
            checkpoints.save(self._workdir.checkpoints, state, saved)
        if step in self.scoreboard or (self._validator and not validate):
            return
        self.wait_until_compiled()
        if self._validator and not self.scoreboard:
            for rival in self._rivals():
                if rival.provenance["steps"] not in self.scoreboard:
                    self._judge(rival, scheduled=False)
        if step not in self.scoreboard:
            self._judge(saved, scheduled)

    def _rivals(self) -> list[SavedModel]:
        """What the run must beat: the model that it started from, and the best by an outdated scoreboard."""
        rivals = []
        if self._config.init_from:
            with contextlib.suppress(InputError):  # A run may outlive the model that it started from.
                origin = from_model(self._config, self._sources) if self._start.state.step else self._start
                rivals.append(origin.saved_model(origin.state, {"steps": 0}))
        if self.scoreboard.outdated and self._workdir.model_file.exists():
            rivals.insert(0, read_model_file(self._workdir.model_file))  # Before another can replace it.
        return rivals

    def _judge(self, saved: SavedModel, scheduled: bool) -> None:
        step = saved.provenance["steps"]
        figures, examples = self._validator(saved.params, of_input=step == 0) if self._validator else ({}, [])
        self.scoreboard.add(step, self._validator.score(figures) if self._validator else math.nan, scheduled)
        best = self.scoreboard.best_step == step
        if best:
            scores = {name: value for name, value in figures.items() if math.isfinite(value)}
            provenance = saved.provenance | {"validation": scores}
            write_model_file(self._workdir.model_file, dataclasses.replace(saved, provenance=provenance))
        if figures:
            self.metrics_log.validation(step, figures, best)
            self.metrics_log.media(step, examples, audible=policy_of(self._start.module.spec).audible)
        self.scoreboard.save()

    def prune(self) -> None:
        latest = checkpoints.steps(self._workdir.checkpoints)[-self._config.keep_checkpoints :]
        checkpoints.prune(self._workdir.checkpoints, keep=[*latest, self.scoreboard.best_step])
