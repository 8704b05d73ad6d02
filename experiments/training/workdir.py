"""A run's folder: who may use it, and the small records kept beside the checkpoints."""

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict, cast

import filelock
from ml_collections import ConfigDict

from enhancer.saved import checkpoint
from enhancer.saved.paths import is_remote
from experiments.training import checkpoints, settings
from signal_core.atomic import atomic_path
from signal_core.errors import InputError
from signal_core.json_types import Json

CONFIG_FILE = "config.json"
BUDGET_FILE = "budget.json"
METRICS_FILE = "metrics.jsonl"


class Workdir:
    def __init__(self, path: str | Path) -> None:
        if is_remote(path):
            raise InputError(f"{path}: training needs a local or mounted folder as its workdir")
        self.path = Path(path).expanduser().resolve()
        self.checkpoints = self.path / checkpoint.CHECKPOINTS
        self.model_file = self.path / checkpoint.MODEL_FILE

    def read(self, name: str) -> dict[str, Any]:
        """A JSON record, or an empty one if it has not been written."""
        return checkpoint.read_json(self.path / name) if (self.path / name).exists() else {}

    def write(self, name: str, record: Mapping[str, Json]) -> None:
        with atomic_path(self.path / name) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")

    def latest_step(self) -> int:
        """0 if nothing has been saved."""
        return max(checkpoints.steps(self.checkpoints), default=0)

    @contextlib.contextmanager
    def claim(self, config: ConfigDict) -> Iterator[None]:
        """Holds the folder for this run. The system frees the lock however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another live run is using this workdir") from None
        with lock:
            self._check_is_same_run(config)
            checkpoints.prune(self.checkpoints, keep=checkpoints.steps(self.checkpoints))
            yield

    def _check_is_same_run(self, config: ConfigDict) -> None:
        record = self.read(CONFIG_FILE)
        if "commits" not in record:
            ours = (CONFIG_FILE, BUDGET_FILE, METRICS_FILE, checkpoint.VALIDATION_FILE)
            for name in (checkpoint.CHECKPOINTS, checkpoint.MODEL_FILE, *ours):
                if (self.path / name).exists():
                    raise InputError(
                        f"{self.path}: holds {name} but no run of this trainer; use another workdir"
                    )
        elif self.latest_step():
            if changes := settings.differences(record["config"], config):
                raise InputError(
                    f"{self.path}: holds a run with a different config ({'; '.join(changes)}); "
                    "use another workdir"
                )
        elif self.model_file.exists():
            raise InputError(
                f"{self.path}: holds a trained model but no checkpoint to resume; use another workdir"
            )
        elif settings.differences(record["config"], config):
            # An attempt that saved nothing has nothing to lose, and its timing is of another config.
            (self.path / BUDGET_FILE).unlink(missing_ok=True)

    def record_config(self, config: Mapping[str, Json], commit: str) -> None:
        """Saves the config, and each commit that has worked on the run."""
        earlier = self.read(CONFIG_FILE).get("commits", []) if self.latest_step() else []
        commits = list(dict.fromkeys([*earlier, commit]))
        self.write(CONFIG_FILE, {"config": dict(config), "commits": commits})


class _Validation(TypedDict):
    step: int
    score: float | None
    scheduled: bool


class Scoreboard:
    """The validations of a run so far, on the examples that have `fingerprint`. A higher score is better."""

    def __init__(self, workdir: Workdir, up_to_step: int, fingerprint: str = "") -> None:
        self._workdir, self._fingerprint = workdir, fingerprint
        record = workdir.read(checkpoint.VALIDATION_FILE)
        entries: list[_Validation] = record.get("validations", [])
        self.outdated = bool(entries) and record.get("fingerprint", "") != fingerprint
        self._entries = [entry for entry in entries if entry["step"] <= up_to_step and not self.outdated]

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, step: object) -> bool:
        return any(entry["step"] == step for entry in self._entries)

    @property
    def best_step(self) -> int:
        return _best(self._entries)["step"] if self._entries else 0

    @property
    def without_progress(self) -> int:
        """Validations since the best. Only scheduled ones count, so a pause cannot end a run early."""
        scheduled = [entry for entry in self._entries if entry["scheduled"]]
        return len(scheduled) - 1 - scheduled.index(_best(scheduled)) if scheduled else 0

    def add(self, step: int, score: float, scheduled: bool) -> None:
        self._entries.append(
            {"step": step, "score": score if math.isfinite(score) else None, "scheduled": scheduled}
        )

    def save(self) -> None:
        self._workdir.write(
            checkpoint.VALIDATION_FILE,
            {
                "best_step": self.best_step,
                "fingerprint": self._fingerprint,
                "validations": cast(Json, self._entries),
            },
        )


def _best(entries: list[_Validation]) -> _Validation:
    """The first with the highest score, or the latest where none has a score."""
    scored = [entry for entry in entries if entry["score"] is not None]
    return max(scored, key=lambda entry: entry["score"] or 0.0) if scored else entries[-1]
