"""A recording as a stream of blocks, and what a file format must provide to read and write one."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from jaxtyping import Inexact

Block = Inexact[np.ndarray, "samples channels"]

# Takes one sentence, without the file's name, about something that was worked around.
Notify = Callable[[str], None]

BLOCK_SAMPLES = 65_536


@dataclasses.dataclass(frozen=True)
class RecordingInfo:
    """What a writer needs to make a file like the one that was read.

    Attributes:
      sample_rate: In hertz, or None if the file has none.
      channels: How many channels. An IQ pair is one complex channel.
      samples: The length that the header claims, or None. The blocks have the last word.
      sample_format: In libsndfile's words where it has some: "PCM_24", "FLOAT", "OPUS".
      tags: Title, artist and so on, under libsndfile's names.
      details: Whatever else a reader wants to tell the writer of its own format.
    """

    sample_rate: float | None
    channels: int
    samples: int | None = None
    sample_format: str = "FLOAT"
    tags: Mapping[str, str] = dataclasses.field(default_factory=dict)
    details: Mapping[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Recording:
    """An open file. `blocks` can be walked once, and integer samples come scaled to [-1, 1)."""

    info: RecordingInfo
    blocks: Iterator[Block]


class FormatModule(Protocol):
    """A module that `signal_core.formats.table` can name.

    Both functions raise InputError with the cause alone: the caller knows which file to name.
    """

    def read(self, path: Path, notify: Notify) -> AbstractContextManager[Recording]:
        """Opens `path` without decoding more than it takes to describe it."""

    def write(self, path: Path, info: RecordingInfo, blocks: Iterable[Block], notify: Notify) -> None:
        """Writes `blocks` through `atomic_path`, as like `info` as the format allows."""
