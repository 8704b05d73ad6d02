"""What the chunker accepts, and the refusals for the rest."""

import math
import numbers
from collections.abc import Iterable, Iterator

import numpy as np

from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.recording import Block, Notify

MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 32

# A radio model ignores the rate, so it is always told the same one, and compiles once.
_RADIO_RATE = 1


def model_rate(spec: InputSpec, sample_rate: float | None) -> int:
    """The rate to tell the model."""
    if spec.domain == "radio":
        return _RADIO_RATE
    if sample_rate is None:
        raise InputError("a speech model needs a sample rate, and there is none")
    rate = np.asarray(sample_rate)
    if rate.ndim or rate.dtype.kind not in "iuf":
        raise InputError(f"the sample rate must be one number of hertz, not a {type(sample_rate).__name__}")
    if not MIN_RATE <= float(rate) <= MAX_RATE:
        raise InputError(
            f"the sample rate is {sample_rate} Hz; a speech model takes {MIN_RATE} to {MAX_RATE} Hz"
        )
    return round(float(rate))


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"has {channels} channels; the limit is {MAX_CHANNELS}")


def check_array(audio: np.ndarray) -> None:
    """Refuses what is not (samples,) or (samples, channels) of numbers."""
    if audio.dtype.kind not in "iufc":
        raise InputError(f"the audio must be numbers, not {audio.dtype}")
    if audio.ndim not in (1, 2):
        raise InputError(f"the audio must be (samples,) or (samples, channels), not of shape {audio.shape}")
    if audio.size == 0:
        raise InputError(f"the audio holds no samples: its shape is {audio.shape}")
    if audio.ndim == 2 and audio.shape[1] > max(audio.shape[0], 8):
        raise InputError(
            f"audio of shape {audio.shape} looks transposed: pass (samples, channels), as audio.T"
        )


def share_of_input(limit_db: float | None) -> float:
    """How much of the input to mix back in, so that nothing falls by more than `limit_db`."""
    if limit_db is None:
        return 0.0
    if not isinstance(limit_db, numbers.Real) or math.isnan(limit_db) or limit_db < 0:
        raise InputError(f"the attenuation limit must be 0 dB or more, not {limit_db!r}")
    return 10 ** (-float(limit_db) / 20)


def usable_blocks(blocks: Iterable[Block], spec: InputSpec, notify: Notify) -> Iterator[Block]:
    """`blocks` with zero for each NaN and infinity, since one of them would spread over a whole chunk."""
    samples = replaced = 0
    for block in blocks:
        if np.iscomplexobj(block) and not spec.complex_input:
            raise InputError('the samples are complex (IQ), which only a radio model such as "em" takes')
        finite = np.isfinite(block)
        if not finite.all():
            replaced += block.size - int(finite.sum())
            block = np.where(finite, block, 0)
        samples += len(block)
        yield block
    if not samples:
        raise InputError("holds no samples")
    if replaced:
        notify(f"{replaced} NaN or infinite sample{'s count' if replaced > 1 else ' counts'} as zero")
