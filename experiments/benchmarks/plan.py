"""What a benchmark run is asked to measure, and what it has found so far."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.benchmarks import process
from experiments.benchmarks.timing import Row

Commands = Mapping[str, Sequence[str]]  # Each label's words.


@dataclasses.dataclass(frozen=True)
class Plan:
    """The flags of `experiments.benchmark` describe these. The first model and config face the targets."""

    models: Sequence[str] = ()
    configs: Sequence[Sequence[str]] = (("fracfusion_fast",),)
    test_set: str | None = None
    clips: int = 824
    evaluation_clips: int = 100
    long_minutes: float = 60
    train_seconds: float = 10
    peer_graphs: Mapping[str, str] = dataclasses.field(default_factory=dict)
    peer_steps: Mapping[str, str] = dataclasses.field(default_factory=dict)
    peer_commands: Commands = dataclasses.field(default_factory=dict)
    peer_trainers: Commands = dataclasses.field(default_factory=dict)
    extras: Commands = dataclasses.field(default_factory=dict)

    @property
    def long_seconds(self) -> float:
        return 60 * self.long_minutes

    @property
    def memory_seconds(self) -> tuple[float, float]:
        return self.long_seconds / 5, self.long_seconds * 2


@dataclasses.dataclass
class Bench:
    """A run in progress, with its inputs in `folder`."""

    plan: Plan
    folder: Path
    models: list[dict] = dataclasses.field(default_factory=list)
    clips: dict = dataclasses.field(default_factory=dict)
    section: str = ""
    rows: list[Row] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    failures: list[str] = dataclasses.field(default_factory=list)
    extras: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def on_cpu(self) -> dict[str, str]:
        """The environment of all but the GPU section. A user's own caches are neither used nor changed."""
        return {
            "JAX_PLATFORMS": "cpu",
            "JAX_COMPILATION_CACHE_DIR": "",
            "PYTHONDONTWRITEBYTECODE": "",  # Or every launch would compile its imports anew.
            "ENHANCER_CACHE_DIR": str(self.folder / "cache"),
        }

    def wav(self, seconds: float) -> Path:
        return self.folder / f"{seconds:g}.wav"

    @contextlib.contextmanager
    def measuring(self, subject: str) -> Iterator[None]:
        """A failure inside is recorded, and the run goes on."""
        print(f"{self.section}: {subject}", file=sys.stderr, flush=True)
        try:
            yield
        except process.Failed as failure:
            self.failures.append(f"{self.section}, {subject}: {failure}")

    def add(self, subject: str, row: Row) -> None:
        row = {"section": self.section, "subject": subject, **row}
        if "audio_seconds" in row:
            row["rtf"] = float(row["seconds"]) / float(row["audio_seconds"])
        self.rows.append(row)

    def probe(self, subject: str, function: str, **arguments: Any) -> None:
        """Adds the rows of `function`, and its process's peak memory to the first."""
        with self.measuring(subject):
            (first, *rest), finished = process.call(function, self.on_cpu, **arguments)
            for row in (first | {"peak_mb": finished.peak_mb}, *rest):
                self.add(subject, row)
