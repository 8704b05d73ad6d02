"""Sample-rate conversion."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from jaxtyping import Float

from signal_core.recording import Block


def resample(
    audio: Float[np.ndarray, "samples *channels"], from_rate: float, to_rate: float
) -> Float[np.ndarray, "resampled *channels"]:
    """`audio` at `to_rate`, with no delay. Equal rates return `audio` itself."""
    if from_rate == to_rate:
        return audio
    return soxr.resample(audio, from_rate, to_rate, quality="HQ")


def resample_blocks(
    blocks: Iterable[Block], channels: int, from_rate: float, to_rate: float
) -> Iterator[Block]:
    """`resample` for a stream."""
    if from_rate == to_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(from_rate, to_rate, channels, quality="HQ")
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block, np.float32))
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True)
