"""What to do when a codec cannot store a recording as it is."""

from collections.abc import Sequence

from signal_core.errors import InputError
from signal_core.recording import Notify, RecordingInfo

_MAX_RATE = 2**31 - 1


def storable_rate(info: RecordingInfo, rates: Sequence[int] | None, notify: Notify) -> int:
    """The recording's rate if `rates` has it or is None; or else the next one up, or the top one."""
    if info.sample_rate is None or not 1 <= info.sample_rate <= _MAX_RATE:
        raise InputError(
            f"an audio file needs a sample rate from 1 to {_MAX_RATE} Hz, not {info.sample_rate}"
        )
    rate = round(info.sample_rate)
    if not rates or rate in rates:
        return rate
    nearest = min((allowed for allowed in rates if allowed > rate), default=max(rates))
    notify(f"resampled to {nearest} Hz, as the output's format cannot store {rate} Hz")
    return nearest
