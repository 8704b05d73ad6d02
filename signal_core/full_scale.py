"""Getting floats into formats that end at full scale, without clipping."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Inexact, Integer
from numpy.typing import DTypeLike

from signal_core.recording import Block, Notify

_SPOOL_IN_MEMORY = 8 << 20


def peak_of(audio: Float[np.ndarray, "..."]) -> float:
    return float(max(audio.max(initial=0), -audio.min(initial=0)))


def scaled_down_notice(peak: float) -> str:
    return f"scaled down by {20 * math.log10(peak):.2f} dB to fit the output's sample format"


def from_pcm(pcm: Integer[np.ndarray, "*shape"]) -> Inexact[np.ndarray, "*shape"]:
    """Integer samples in [-1, 1), as floats wide enough to hold them. Unsigned ones centre on mid-scale."""
    audio = pcm.astype(np.result_type(pcm.dtype, np.float32))
    audio /= 2.0 ** (8 * pcm.itemsize - 1)
    return audio - 1 if pcm.dtype.kind == "u" else audio


def to_pcm(
    audio: Float[np.ndarray, "*shape"], dtype: DTypeLike, bits: int | None = None
) -> Integer[np.ndarray, "*shape"]:
    """The inverse of `from_pcm`, rounded to the top `bits` bits of `dtype` (all of them by default)."""
    dtype = np.dtype(dtype)
    bits = bits or 8 * dtype.itemsize
    scale = 2.0 ** (bits - 1)
    steps = np.multiply(audio, scale, dtype=np.float64 if bits > 24 else np.float32)
    np.rint(steps, out=steps)
    np.clip(steps, -scale, math.floor(np.nextafter(scale, 0)), out=steps)
    pcm = (steps + scale if dtype.kind == "u" else steps).astype(dtype)
    spare_bits = 8 * dtype.itemsize - bits
    return pcm << spare_bits if spare_bits else pcm


def encode_within_full_scale(
    encode: Callable[[Iterable[Block]], None], blocks: Iterable[Block], scratch: Path, notify: Notify
) -> None:
    """Calls `encode` on `blocks` and, if any sample passes full scale, again with one gain over all of them.

    The peak is known only at the end, so a copy is kept meanwhile in a nameless file in `scratch`. That
    is cheaper than running the model twice, and lets the first attempt overlap with the model's work.
    """
    peak = 0.0
    layouts = []
    with tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY, dir=str(scratch)) as spool:

        def while_they_fit() -> Iterator[Block]:
            nonlocal peak
            for block in blocks:
                spool.write(np.ascontiguousarray(block).data)
                layouts.append((block.nbytes, block.dtype, block.shape))
                peak = max(peak, peak_of(block))
                if peak <= 1:
                    yield block

        encode(while_they_fit())
        if peak > 1:
            spool.seek(0)
            encode(
                np.frombuffer(spool.read(size), kind).reshape(shape) / peak for size, kind, shape in layouts
            )
            notify(scaled_down_notice(peak))
