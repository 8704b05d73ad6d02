"""Samples with no header, as pipes carry them and as a WAV holds them."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
from jaxtyping import Float

from signal_core.audio_io.destination import Destination, open_output, within_full_scale
from signal_core.audio_io.pcm import FLOATS, for_libsndfile, real_parts
from signal_core.audio_io.recording import BLOCK_SAMPLES, Block, Notify, Recording, RecordingInfo
from signal_core.audio_io.table import RAW_IQ_TYPES
from signal_core.errors import InputError

SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
SAMPLE_BYTES |= {"FLOAT": 4, "DOUBLE": 8}
REAL_TYPES = {"u8": "PCM_U8", "s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT"}
IQ_TYPES = {"cu8": "PCM_U8", "cs8": "PCM_S8", "cs16": "PCM_16", "cf32": "FLOAT"}
TYPES = REAL_TYPES | IQ_TYPES
_RATE_IN_A_NAME = re.compile(r"(?:\dM|\d{6})_(\d+(?:\.\d+)?)(k|M|_fc)\.")  # After the centre frequency.
# libsndfile wants a rate, and does nothing with it here.
_HEADERLESS = {"samplerate": 1, "format": "RAW", "endian": "LITTLE"}


@dataclasses.dataclass(frozen=True)
class RawForm:
    """What a header would have said. `type` is one of TYPES."""

    type: str
    sample_rate: float | None = None
    channels: int = 1


def decode(pieces: Iterable[bytes], sample_format: str, channels: int) -> Iterator[Block]:
    """Blocks from bytes that may be cut anywhere. A last part of a sample is dropped."""
    dtype = "float64" if sample_format in ("PCM_32", "DOUBLE") else "float32"
    rest = b""
    for piece in pieces:
        data = rest + piece
        whole = len(data) - len(data) % (channels * SAMPLE_BYTES[sample_format])
        rest = data[whole:]
        if whole:
            file = io.BytesIO(data[:whole])
            yield soundfile.read(file, dtype=dtype, channels=1, subtype=sample_format, **_HEADERLESS)[
                0
            ].reshape(-1, channels)


def encode(block: Block, sample_format: str) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, for_libsndfile(block.ravel(), sample_format), subtype=sample_format, **_HEADERLESS)
    return file.getvalue()


def arriving(file: io.BufferedReader, size: float = np.inf) -> Iterator[bytes]:
    """Up to `size` bytes, in whatever pieces they come, so that a live source is not waited on."""
    while size and (piece := file.read1(int(min(size, 4 * BLOCK_SAMPLES)))):
        size -= len(piece)
        yield piece


def write_samples(file: BinaryIO, blocks: Iterable[Block], sample_format: str) -> int:
    """Returns how many bytes were written."""
    size = 0
    for block in blocks:
        size += file.write(encode(block, sample_format))
        file.flush()
    return size


def read_raw(file: io.BufferedReader, form: RawForm) -> Recording:
    iq = form.type in IQ_TYPES
    blocks = decode(arriving(file), TYPES[form.type], form.channels * (1 + iq))
    info = RecordingInfo(form.sample_rate, form.channels, sample_format=TYPES[form.type])
    return Recording(info, (block.view(np.complex64) for block in blocks) if iq else blocks)


@contextlib.contextmanager
def read(path: Path, notify: Notify) -> Iterator[Recording]:
    """IQ whose type the suffix gives. rtl_433 and GQRX put the rate in the name too."""
    named = _RATE_IN_A_NAME.search(path.name)
    if path.suffix.lower() == ".raw" and "_fc." not in path.name:
        raise InputError("not audio in a known format; if it has no header, give its type with --raw")
    rate = float(named[1]) * {"k": 1e3, "M": 1e6}.get(named[2], 1) if named else None
    with path.open("rb") as file:
        yield read_raw(file, RawForm(RAW_IQ_TYPES[path.suffix.lower()], rate))


def write(destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None:
    kind = destination.raw or RAW_IQ_TYPES[destination.suffix]
    sample_format, iq = TYPES[kind], kind in IQ_TYPES

    def as_parts(block: Block) -> Float[np.ndarray, "samples parts"]:
        if np.iscomplexobj(block) != iq:
            raise InputError(f"its samples are {'real' if iq else 'IQ'}, which {kind} is not")
        return real_parts(block)

    def write_all(parts: Sequence[Iterable[Block]]) -> None:
        with open_output(partial) as file:
            write_samples(file, parts[0], sample_format)

    with destination.partial() as partial:
        parts = [map(as_parts, tracks[0].blocks)]
        if sample_format in FLOATS or iq:  # A radio signal keeps its absolute level.
            write_all(parts)
        else:
            within_full_scale(write_all, parts, partial, notify)
