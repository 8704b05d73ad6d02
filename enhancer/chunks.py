"""Cutting a stream into overlapping chunks, and joining the results without a seam.

    chunk n      ...kept kept|fade|context|
    chunk n + 1      |context|fade|kept kept...

The context is thrown away. The fade covers what context cannot: a model's statistics of the whole chunk.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from signal_core.input_spec import InputSpec
from signal_core.recording import Block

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
        frame = spec.samples(1 / spec.frame_rate, sample_rate) if spec.frame_rate else 0
        frame = max(frame, 1)
        length, context = spec.samples(spec.chunk, sample_rate), spec.samples(spec.context, sample_rate)
        if length <= 2 * context:
            raise ValueError(f"a chunk of {spec.chunk} is all context ({spec.context} at each end)")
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


def cut(blocks: Iterable[Block], plan: ChunkPlan) -> Iterator[Chunk]:
    """Chunks of `plan.length` but for the last. Where the blocks happen to end makes no difference."""
    held: list[Block] = []
    count = 0
    previous = None
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > plan.length:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            yield Chunk(joined[: plan.length], None if previous is None else plan.context, last=False)
            previous = joined[: plan.stride]
            held = [joined[plan.stride :]]
            count -= plan.stride
    if previous is not None:
        # A model judges the noise from all that it sees, so a short end borrows from what came before.
        borrowed = min(max(plan.part(SHORT_DIVISOR) - count, 0) // plan.frame * plan.frame, plan.stride)
        yield Chunk(
            np.concatenate([previous[plan.stride - borrowed :], *held]), plan.context + borrowed, True
        )
    elif count:
        yield Chunk(np.concatenate(held), None, last=True)


def join(chunks: Iterable[Chunk], plan: ChunkPlan) -> Iterator[Block]:
    """The inverse of `cut`. It writes into the chunks."""
    rise = (
        np.sin(np.pi / 2 * (np.arange(plan.fade, dtype=np.float32)[:, None] + 0.5) / max(plan.fade, 1)) ** 2
    )
    fading: Block = np.zeros((plan.fade, 1))
    for audio, lead, last in chunks:
        if lead is not None:
            audio = audio[lead:]
            audio[: plan.fade] = fading + rise * (audio[: plan.fade] - fading)
        if not last:
            end = len(audio) - plan.context - plan.fade
            audio, fading = audio[:end], audio[end : end + plan.fade]
        yield audio
