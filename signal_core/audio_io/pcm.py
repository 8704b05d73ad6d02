"""Between floats and integer samples, which end at full scale."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float, Inexact, Integer, Real
from numpy.typing import DTypeLike

from signal_core.audio_io.recording import Block, Notify

FLOATS = ("FLOAT", "DOUBLE")
# The precision of each of libsndfile's integer sample formats.
PCM_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32, "ULAW": 16, "ALAW": 16}
PCM_BITS |= {"ALAC_16": 16, "ALAC_20": 20, "ALAC_24": 24, "ALAC_32": 32}


def peak_of(audio: Float[np.ndarray, "..."]) -> float:
    return float(max(audio.max(initial=0), -audio.min(initial=0)))


def real_parts(block: Block) -> Float[np.ndarray, "samples parts"]:
    """I and Q side by side, as files hold them. Real samples stay as they are."""
    return np.ascontiguousarray(block).view(block.real.dtype)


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


def for_libsndfile(block: Float[np.ndarray, "*shape"], sample_format: str) -> Real[np.ndarray, "*shape"]:
    """`block` as the integers of `sample_format`, if it has any. libsndfile would round down."""
    bits = PCM_BITS.get(sample_format)
    return to_pcm(block, np.int16 if bits <= 16 else np.int32, bits) if bits else block


def nearest_formats(sample_format: str) -> list[str]:
    """Uncompressed sample formats for a recording in `sample_format`, best first.

    Block codecs such as ADPCM are not offered: they would pad the length to a whole block.
    """
    bits = 32 if sample_format in FLOATS else PCM_BITS.get(sample_format, 16)
    same = [sample_format] if sample_format in (*PCM_BITS, *FLOATS) and "ALAC" not in sample_format else []
    return same + (["PCM_U8", "PCM_S8"] if bits == 8 else ["PCM_24"] if bits > 16 else []) + ["PCM_16"]


def clipped(blocks: Iterable[Block], notify: Notify) -> Iterator[Block]:
    """The rule for output that is written in one pass."""
    count = 0
    for block in blocks:
        if peak_of(block) > 1:
            count += int(np.sum(np.abs(block) > 1))
            block = np.clip(block, -1, 1)
        yield block
    if count:
        notify(f"{count} sample{'s' * (count > 1)} past full scale had to be clipped")
