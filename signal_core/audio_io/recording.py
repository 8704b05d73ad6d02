"""A recording as a stream of blocks, and what a file format must provide to read and write one."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from jaxtyping import Inexact

from signal_core.json_types import Json
from signal_core.survey.finding import Finding

if TYPE_CHECKING:
    from signal_core.audio_io.destination import Destination

Block = Inexact[np.ndarray, "samples channels"]

# Takes one sentence, without the file's name, about something that was worked around.
Notify = Callable[[str], None]

BLOCK_SAMPLES = 65_536


class Origin(NamedTuple):
    """The file that holds a recording, from which a writer copies everything but the sound.

    `track` counts its sound tracks from 1. `start` is the time of the first sample on the file's own clock.
    """

    path: Path
    track: int = 1
    start: float = 0.0


class WavChunks(NamedTuple):
    """A WAV's chunks on either side of its samples, headers and all."""

    before: Sequence[bytes] = ()
    after: Sequence[bytes] = ()


class SigmfSource(NamedTuple):
    """`name` is the recording's path within `archive`, if it is in one, and has no suffix."""

    name: str
    metadata: Mapping[str, Json]
    archive: Path | None = None


class ArrayForm(NamedTuple):
    dtype: np.dtype
    axes: int


@dataclasses.dataclass(frozen=True)
class RecordingInfo:
    """What a writer needs to make a file like the one that was read.

    Attributes:
      sample_rate: In hertz, or None if the file has none.
      channels: How many channels. An IQ pair is one complex channel.
      samples: The length that the header claims, or None. The blocks have the last word.
      sample_format: In libsndfile's words where it has some: "PCM_24", "FLOAT", "OPUS".
      layout: Where the channels stand, in FFmpeg's words ("5.1", "0x107"). None if they are unlabelled.
      origin: None for a pipe, and for sound that did not come from a file.
      wav, array, sigmf: What a reader tells the writer of its own format.
      findings: For a SigMF writer to annotate. The list is whole once the blocks have been walked.
    """

    sample_rate: float | None
    channels: int
    samples: int | None = None
    sample_format: str = "FLOAT"
    layout: str | None = None
    origin: Origin | None = None
    wav: WavChunks | None = None
    array: ArrayForm | None = None
    sigmf: SigmfSource | None = None
    findings: Sequence[Finding] | None = None


@dataclasses.dataclass(frozen=True)
class Recording:
    """One sound track. `blocks` can be walked once, and integer samples come scaled to [-1, 1)."""

    info: RecordingInfo
    blocks: Iterator[Block]


class FormatModule(Protocol):
    """A module that `signal_core.audio_io.table` can name.

    Both functions raise InputError with the cause alone: the caller knows which file to name.
    """

    def read(self, path: Path, notify: Notify) -> AbstractContextManager[Recording]:
        """Opens `path` without decoding more than it takes to describe it."""

    def write(self, destination: "Destination", tracks: Sequence[Recording], notify: Notify) -> None:
        """Writes `tracks`, as like their source as the format allows. Few formats take more than one."""
