"""Radio recordings in any format. In a sound file such as a WAV, two channels are I and Q."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from signal_core.audio_io.destination import Destination
from signal_core.audio_io.files import naming, open_recording, write_recording
from signal_core.audio_io.pcm import FLOATS, real_parts
from signal_core.audio_io.recording import Block, Notify, Recording
from signal_core.audio_io.table import ARCHIVES, FORMATS, format_of
from signal_core.errors import InputError

# Sound formats that store any rate and level without loss. FLAC joins them for integer samples.
_FAITHFUL = (".wav", ".wave", ".bwf", ".rf64", ".w64", ".caf", ".aiff", ".aif", ".aifc", ".au")


def as_iq(sound: Recording) -> Recording:
    """What was read from a sound format, with stereo as one complex channel."""
    if sound.info.channels != 2:
        return sound
    blocks = (block[:, :1] + 1j * block[:, 1:] for block in sound.blocks)
    return Recording(dataclasses.replace(sound.info, channels=1), blocks)


def write_radio(destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None:
    """Like `write_recording`, but it never changes the rate or the level: it refuses a format that would."""
    info, suffix = tracks[0].info, destination.suffix
    integer = info.sample_format.startswith("PCM")

    def as_sound(block: Block) -> Float[np.ndarray, "samples parts"]:
        block = real_parts(block)
        # The input lay within full scale, so an estimate beyond it is better clipped than all turned down.
        return np.clip(block, -1, 1) if integer else block

    if len(tracks) > 1 and suffix not in ARCHIVES:
        raise InputError(f"holds {len(tracks)} recordings, and {destination} can take one; write .sigmf")
    if destination.raw or not FORMATS[suffix].audio:
        write_recording(destination, tracks, notify)
        return
    if suffix not in _FAITHFUL + (".flac",) * integer:
        raise InputError(f"{suffix} would alter a radio signal; write .wav, .npy or .sigmf-meta")
    rate = info.sample_rate
    if rate is None or rate != round(rate) or not 0 < rate < 2**31:
        held = "a recording with no sample rate" if rate is None else f"a sample rate of {rate:,} Hz"
        raise InputError(f"{suffix} cannot hold {held}; write .npy or .sigmf-meta")

    sound = map(as_sound, tracks[0].blocks)
    first = next(sound)
    sample_format = info.sample_format if integer or info.sample_format in FLOATS else "FLOAT"
    # Once its noise is gone, a weak signal is smaller than an 8-bit step.
    sample_format = "PCM_16" if sample_format.endswith("8") else sample_format
    info = dataclasses.replace(
        info, sample_rate=round(rate), channels=first.shape[1], sample_format=sample_format
    )
    write_recording(destination, [Recording(info, itertools.chain([first], sound))], notify)


def read_radio(path: Path) -> Block:
    """All the samples of a file, in single precision."""
    with naming(path) as notify, open_recording(path, notify) as recording:
        blocks = list((as_iq(recording) if format_of(path).audio else recording).blocks)
        if not blocks:
            raise InputError("holds no samples")
        return np.concatenate(blocks, dtype=np.complex64 if np.iscomplexobj(blocks[0]) else np.float32)
