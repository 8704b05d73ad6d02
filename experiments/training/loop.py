"""The training loop."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Literal

import jax
from ml_collections import ConfigDict

from data_pipelines.loader import Stream
from data_pipelines.sources import build_sources
from experiments.training import parallel, settings, start
from experiments.training.budget import steps_in_budget
from experiments.training.checkpointing import Checkpointing
from experiments.training.interruption import deferred_signals
from experiments.training.metrics_log import say
from experiments.training.stepper import Stepper
from experiments.training.workdir import Workdir
from signal_core.errors import InputError

Ending = Literal["finished", "stopped early", "paused"]


class Paused(KeyboardInterrupt):
    """Ends a script whose run was paused. The same command resumes it."""

    def __init__(self, signal: int) -> None:
        self.signal = signal or 2  # A pause by the clock counts as Ctrl-C.


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a command ended. `signal` is the number of the signal that paused it, or 0."""

    ending: Ending
    step: int
    model_file: Path
    signal: int = 0


def train(config: ConfigDict, workdir: str | Path) -> Outcome:
    """Trains, or resumes, the run in `workdir`. Its best weights end up in `model.safetensors` there."""
    began = time.monotonic()
    settings.check(config)
    parallel.check_batch(config.batch_size, config.accumulate)
    folder = Workdir(workdir)
    try:
        with contextlib.ExitStack() as stack:
            parallel.on_leader(lambda: stack.enter_context(folder.claim(config)))
            return _Run(config, folder, began, stack).run()
    except OSError as error:
        raise InputError(f"{error.filename or workdir}: {error.strerror or error}") from error


def train_to_the_end(config: ConfigDict, workdir: str | Path) -> Outcome:
    """`train` for one run of several, which must not go on to the next if this one is paused."""
    outcome = train(config, workdir)
    if outcome.ending == "paused":
        raise Paused(outcome.signal)
    return outcome


class _Run:
    """Every host takes the same path through this. Whatever could differ is decided by the leader."""

    def __init__(
        self, config: ConfigDict, workdir: Workdir, began: float, stack: contextlib.ExitStack
    ) -> None:
        self._config, self._workdir, self._began = config, workdir, began
        self._total = settings.step_limit(config)
        self._validate_every = config.validation.every or config.checkpoint_every
        self._sources = build_sources(config.data.to_dict(), "train")
        if latest := parallel.on_leader(workdir.latest_step):
            say(f"Resuming from step {latest}")
            origin = start.resume(config, workdir, latest)
        elif config.init_from:
            say(f"Starting from the architecture, settings and weights of {config.init_from}")
            origin = start.from_model(config, self._sources)
        else:
            origin = start.from_scratch(config, self._sources)
        size = sum(leaf.size for leaf in jax.tree.leaves(origin.state.params))
        devices = f"{jax.device_count()} {jax.default_backend()} device(s)"
        say(f"{origin.architecture}: {size:,} parameters on {devices}")

        def open_checkpointing() -> None:
            self._checkpointing = Checkpointing(config, workdir, origin, self._sources, began)
            stack.callback(self._checkpointing.metrics_log.close)

        parallel.on_leader(open_checkpointing)
        stream = Stream(
            self._sources, config.seed, config.batch_size, jax.process_index(), jax.process_count()
        )
        self._stepper = stack.enter_context(Stepper(config, origin.module, stream, origin.state))
        self._signals = stack.enter_context(deferred_signals())
        self._logged_step, self.cycle = latest, len(self._sources)
        self.keep_seconds: list[float] = []
        self._ending: Ending | None = None

    def run(self) -> Outcome:
        if self._stepper.step:
            self.keep()  # The last command may have been killed between saving and validating.
        budget = self._config.budget_seconds
        if budget and (count := steps_in_budget(self, self._config, self._workdir)):
            self._total = min(self._total, count)
            say(f"A budget of {budget:g} s allows {count} steps")
        while self.going():
            self.advance()
        self.keep(validate=True)
        step = self._stepper.step
        ending = "finished" if step >= self._total else self._ending or "finished"
        advice = "; the same command resumes it" if ending == "paused" else ""
        say(f"Run {ending} at step {step}{advice}. Best weights: {self._workdir.model_file}")
        signal = self._signals[0] if self._signals and ending == "paused" else 0
        return Outcome(ending, step, self._workdir.model_file, signal)

    @property
    def step(self) -> int:
        return self._stepper.step

    def seconds(self) -> float:
        return self._checkpointing.seconds()

    def wait_for_devices(self) -> None:
        self._stepper.wait()

    def wait_until_compiled(self) -> None:
        self._checkpointing.wait_until_compiled()

    def going(self) -> bool:
        return self._stepper.step < self._total and not self._ending

    def advance(self) -> None:
        config = self._config
        self._stepper.advance(self._total)
        if parallel.is_leader():
            self._checkpointing.compile()
        step = self._stepper.step
        saving = step % config.checkpoint_every == 0 or step % self._validate_every == 0
        logging = saving or step % config.log_every == 0
        if logging:
            self._log()
        # While steps are failing the weights are suspect, and must not push good checkpoints out.
        if saving and not self._stepper.bad_streak:
            self.keep()
        # Agreeing with other hosts means waiting for the devices, which logging has just done.
        if logging or jax.process_count() == 1:
            late = 0 < config.stop_after_seconds <= time.monotonic() - self._began
            if parallel.any_host(late or bool(self._signals)):
                self._ending = self._ending or "paused"

    def _log(self) -> None:
        stepper = self._stepper
        if stepper.step == self._logged_step:
            return
        self._logged_step, figures = stepper.step, stepper.collect()
        parallel.on_leader(
            lambda: self._checkpointing.metrics_log.training(
                stepper.step, self._total, figures | {"seconds": self._checkpointing.seconds()}
            )
        )
        if stepper.worst_streak >= self._config.max_bad_steps:
            latest = self._workdir.latest_step()
            saved = f"the checkpoint of step {latest} is intact" if latest else "nothing was saved"
            raise InputError(
                f"stopped at step {stepper.step} after {stepper.worst_streak} non-finite steps in a row; "
                f"{saved}. Check the data, or lower the learning rate"
            )

    def keep(self, validate: bool = False) -> None:
        """Saves this step, and validates it if asked or due."""
        self._log()
        scheduled = self._stepper.step % self._validate_every == 0

        def keep() -> bool:
            self._checkpointing.keep(self._stepper.state(), validate or scheduled, scheduled)
            self._checkpointing.prune()
            return 0 < self._config.validation.patience <= self._checkpointing.scoreboard.without_progress

        began = time.monotonic()
        if parallel.on_leader(keep):
            self._ending = "stopped early"
        self.keep_seconds.append(time.monotonic() - began)
