"""Cutting a stream into overlapping chunks, and joining the results without a seam.

    chunk n      ...kept kept|fade|context|
    chunk n + 1      |context|fade|kept kept...

The context is thrown away. The fade covers what context cannot: a model's statistics of the whole chunk.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from signal_core.audio_io.buffers import Backlog
from signal_core.audio_io.recording import Block
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

# A short clip, or the end of a long one, runs at this fraction of a chunk.
SHORT_DIVISOR = 3

# Past this many samples over all channels (32 MB), chunks shrink to keep memory down.
_CROWDED_SAMPLES = 1 << 23


@dataclasses.dataclass(frozen=True)
class ChunkPlan:
    """An InputSpec at one sample rate. Each extent is in samples, and a whole number of frames."""

    length: int
    context: int
    fade: int
    frame: int
    any_length: bool

    @classmethod
    def of(cls, spec: InputSpec, sample_rate: int, channels: int = 1) -> "ChunkPlan":
        frame = max(spec.hop(sample_rate), 1)
        length, context = spec.samples(spec.chunk, sample_rate), spec.samples(spec.context, sample_rate)
        if length <= 2 * context:
            raise InputError(f"a chunk of {spec.chunk} is all context ({spec.context} at each end)")
        if spec.any_length:
            length = min(length, max(_CROWDED_SAMPLES // channels // frame * frame, 4 * context, frame))
        fade = min(-(-context // (8 * frame)), (length - 2 * context) // (2 * frame)) * frame
        return cls(length, context, fade, frame, spec.any_length)

    @property
    def stride(self) -> int:
        return self.length - 2 * self.context - self.fade

    def part(self, divisor: int) -> int:
        """A `divisor`th of a chunk, rounded up to a frame, for a model that allows it."""
        return -(-self.length // (divisor * self.frame)) * self.frame if self.any_length else self.length


class Chunk(NamedTuple):
    """`lead` samples at the start of `audio` are context. It is None in the first chunk."""

    audio: Block
    lead: int | None
    last: bool


class Cutter:
    """Cuts chunks of `plan.length` but for the last. Where the blocks happen to end makes no difference."""

    def __init__(self, plan: ChunkPlan) -> None:
        self._plan = plan
        self._held = Backlog()
        self._previous: Block | None = None

    def push(self, block: Block) -> Iterator[Chunk]:
        plan = self._plan
        if len(block):
            self._held.append(block)
        while len(self._held) > plan.length:
            audio, lead = self._held.take(plan.length), None if self._previous is None else plan.context
            self._previous = audio[: plan.stride]
            self._held.put_back(audio[plan.stride :])
            yield Chunk(audio, lead, last=False)

    def last(self) -> Chunk | None:
        plan, count = self._plan, len(self._held)
        if not count:
            return None
        if self._previous is None:
            return Chunk(self._held.take(count), None, last=True)
        # A model judges the noise from all that it sees, so a short end borrows from what came before.
        borrowed = min(max(plan.part(SHORT_DIVISOR) - count, 0) // plan.frame * plan.frame, plan.stride)
        self._held.put_back(self._previous[plan.stride - borrowed :])
        return Chunk(self._held.take(count + borrowed), plan.context + borrowed, last=True)


class Joiner:
    """The inverse of `Cutter`."""

    def __init__(self, plan: ChunkPlan) -> None:
        self._plan = plan
        steps = np.arange(plan.fade, dtype=np.float32)[:, None] + 0.5
        self._rise = np.sin(np.pi / 2 * steps / max(plan.fade, 1)) ** 2
        self._fading: Block = np.zeros((plan.fade, 1))

    def join(self, chunk: Chunk) -> Block:
        """The samples that `chunk` settles. It writes into the chunk."""
        (audio, lead, last), plan = chunk, self._plan
        if lead is not None:
            audio = audio[lead:]
            audio[: plan.fade] = self._fading + self._rise * (audio[: plan.fade] - self._fading)
        if not last:
            end = len(audio) - plan.context - plan.fade
            audio, self._fading = audio[:end], audio[end : end + plan.fade]
        return audio
