"""The training loop."""

import contextlib
import dataclasses
import math
import time
from pathlib import Path
from typing import Literal

import jax
from ml_collections import ConfigDict

from data_pipelines.loader import Stream
from data_pipelines.sources import build_sources
from experiments.training import parallel, settings, start
from experiments.training.interruption import deferred_signals
from experiments.training.journal import say
from experiments.training.keeper import Keeper
from experiments.training.stepper import Stepper
from experiments.training.workdir import BUDGET_FILE, Workdir
from signal_core.errors import InputError

Ending = Literal["finished", "stopped early", "paused"]

# A budget is planned by timing steps for this share of it, up to a limit.
_TIMED_SHARE = 0.05
_TIMED_SECONDS = 20.0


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
            origin = start.from_model(config)
        else:
            origin = start.from_scratch(config, self._sources[0])
        size = sum(leaf.size for leaf in jax.tree.leaves(origin.state.params))
        devices = f"{jax.device_count()} {jax.default_backend()} device(s)"
        say(f"{origin.architecture}: {size:,} parameters on {devices}")

        def open_keeper() -> None:
            self._keeper = Keeper(config, workdir, origin, began)
            stack.callback(self._keeper.journal.close)

        parallel.on_leader(open_keeper)
        stream = Stream(
            self._sources, config.seed, config.batch_size, jax.process_index(), jax.process_count()
        )
        self._stepper = stack.enter_context(Stepper(config, origin.module, stream, origin.state))
        self._signals = stack.enter_context(deferred_signals())
        self._logged_step = latest
        self._keep_seconds: list[float] = []
        self._ending: Ending | None = None

    def run(self) -> Outcome:
        if self._stepper.step:
            self._keep()  # The last command may have been killed between saving and validating.
        if self._config.budget_seconds:
            self._plan_budget()
        while self._going():
            self._advance()
        self._keep(validate=True)
        step = self._stepper.step
        ending = "finished" if step >= self._total else self._ending or "finished"
        advice = "; the same command resumes it" if ending == "paused" else ""
        say(f"Run {ending} at step {step}{advice}. Best weights: {self._workdir.model_file}")
        signal = self._signals[0] if self._signals and ending == "paused" else 0
        return Outcome(ending, step, self._workdir.model_file, signal)

    def _going(self) -> bool:
        return self._stepper.step < self._total and not self._ending

    def _advance(self) -> None:
        config = self._config
        self._stepper.advance(self._total)
        step = self._stepper.step
        saving = step % config.checkpoint_every == 0 or step % self._validate_every == 0
        logging = saving or step % config.log_every == 0
        if logging:
            self._log()
        # While steps are failing the weights are suspect, and must not push good checkpoints out.
        if saving and not self._stepper.bad_streak:
            self._keep()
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
            lambda: self._keeper.journal.training(
                stepper.step, self._total, figures | {"seconds": self._keeper.seconds()}
            )
        )
        if stepper.worst_streak >= self._config.max_bad_steps:
            latest = self._workdir.latest_step()
            saved = f"the checkpoint of step {latest} is intact" if latest else "nothing was saved"
            raise InputError(
                f"stopped at step {stepper.step} after {stepper.worst_streak} non-finite steps in a row; "
                f"{saved}. Check the data, or lower the learning rate"
            )

    def _keep(self, validate: bool = False) -> None:
        """Saves this step, and validates it if asked or due."""
        self._log()
        scheduled = self._stepper.step % self._validate_every == 0

        def keep() -> bool:
            self._keeper.keep(self._stepper.state(), validate or scheduled, scheduled)
            self._keeper.prune()
            return 0 < self._config.validation.patience <= self._keeper.scoreboard.without_progress

        began = time.monotonic()
        if parallel.on_leader(keep):
            self._ending = "stopped early"
        self._keep_seconds.append(time.monotonic() - began)

    def _plan_budget(self) -> None:
        """Cuts the total to what fits the budget. The count is saved, so a resumed run keeps its schedule."""
        budget = self._config.budget_seconds

        def saved_count() -> int:
            plan = self._workdir.read(BUDGET_FILE)
            return plan["steps"] if plan.get("budget_seconds") == budget else 0

        def new_count() -> int:
            left = max(budget - self._keeper.seconds() - keep_seconds, 0)
            interval = min(self._config.checkpoint_every, self._validate_every)
            count = self._stepper.step + math.floor(left / (step_seconds + keep_seconds / interval))
            count = min(count, 2**31 - 2)  # Steps are int32.
            self._workdir.write(BUDGET_FILE, {"budget_seconds": budget, "steps": count})
            return count

        if not (count := parallel.on_leader(saved_count)):
            step_seconds = self._time_steps(min(_TIMED_SHARE * budget, _TIMED_SECONDS))
            if not self._going():
                return
            self._keep(validate=True)
            # The last had nothing to do if this step was due to be kept anyway.
            keep_seconds = max(self._keep_seconds[-2:])
            count = parallel.on_leader(new_count)
        self._total = min(self._total, count)
        say(f"A budget of {budget:g} s allows {count} steps")

    def _time_steps(self, seconds: float) -> float:
        """Trains for about `seconds` once everything has been compiled, and returns the time of a step."""
        steps, rounds = 0, 1
        for _ in self._sources:
            if self._going():
                self._advance()
        parallel.on_leader(lambda: self._keeper.wait_until_compiled())
        began = time.monotonic()
        self._keep_seconds.clear()
        while self._going() and parallel.any_host(not steps or time.monotonic() - began < seconds):
            for _ in range(rounds * len(self._sources)):
                if self._going():
                    self._advance()
                    steps += 1
            self._stepper.wait()
            rounds += 1 + rounds // 2  # Each wait leaves the devices idle for a moment, so keep them few.
        return (time.monotonic() - began - sum(self._keep_seconds)) / max(steps, 1)
