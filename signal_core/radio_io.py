"""Radio recordings in any format. In a sound file such as a WAV, two channels are I and Q."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from signal_core.audio_io import naming, open_recording, write_recording
from signal_core.errors import InputError
from signal_core.formats.table import format_of
from signal_core.recording import Block, Notify, Recording, RecordingInfo

# Sound formats that store any rate and level without loss. FLAC joins them for integer samples.
_FAITHFUL = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".caf", ".aiff", ".aif", ".aifc", ".au")
_FLOATS = ("FLOAT", "DOUBLE")


@contextlib.contextmanager
def open_radio(path: Path, notify: Notify) -> Iterator[Recording]:
    """Like `open_recording`, but a stereo sound file becomes one complex channel."""
    with open_recording(path, notify) as recording:
        if format_of(path).audio and recording.info.channels == 2:
            blocks = (block[:, :1] + 1j * block[:, 1:] for block in recording.blocks)
            yield Recording(dataclasses.replace(recording.info, channels=1), blocks)
        else:
            yield recording


def write_radio(path: Path, info: RecordingInfo, blocks: Iterable[Block], notify: Notify) -> None:
    """Like `write_recording`, but it never changes the rate or the level: it refuses a format that would."""
    if not format_of(path).audio:
        write_recording(path, info, blocks, notify)
        return
    integer = info.sample_format.startswith("PCM")
    if path.suffix.lower() not in _FAITHFUL + (".flac",) * integer:
        raise InputError(f"{path.suffix} would alter a radio signal; write .wav, .npy or .sigmf-meta")
    rate = info.sample_rate
    if rate is None or rate != round(rate) or not 0 < rate < 2**31:
        held = "a recording with no sample rate" if rate is None else f"a sample rate of {rate:,} Hz"
        raise InputError(f"{path.suffix} cannot hold {held}; write .npy or .sigmf-meta")

    def as_sound(block: Block) -> Block:
        block = np.ascontiguousarray(block).view(block.real.dtype)
        # The input lay within full scale, so an estimate beyond it is better clipped than all turned down.
        return np.clip(block, -1, 1) if integer else block

    sound = map(as_sound, blocks)
    first = next(sound)
    sample_format = info.sample_format if integer or info.sample_format in _FLOATS else "FLOAT"
    info = dataclasses.replace(
        info, sample_rate=round(rate), channels=first.shape[1], sample_format=sample_format
    )
    write_recording(path, info, itertools.chain([first], sound), notify)


def read_radio(path: Path) -> Block:
    """All the samples of a file, in single precision."""
    with naming(path) as notify, open_radio(path, notify) as recording:
        blocks = list(recording.blocks)
        if not blocks:
            raise InputError("holds no samples")
        return np.concatenate(blocks, dtype=np.complex64 if np.iscomplexobj(blocks[0]) else np.float32)
