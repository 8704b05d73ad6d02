"""Signs that a clean and a noisy recording are not what they are said to be."""

import numpy as np
from jaxtyping import Float
from scipy import fft

Sound = Float[np.ndarray, " samples"]

SWAPPED, MISALIGNED = "swapped", "misaligned"
_LONGEST_SECONDS = 30
_FRAME_SECONDS = 0.03


def fault_of(clean: Sound, noisy: Sound, sample_rate: int) -> str:
    """What is wrong with the pair, with `SWAPPED` or `MISALIGNED` in it, or nothing."""
    clean, noisy = (side[: _LONGEST_SECONDS * sample_rate] for side in (clean, noisy))
    match = _cross_correlation(clean, noisy)
    peak = int(np.abs(match).argmax())
    if match[0] < 0.5 * abs(match[peak]):
        lag = (peak + len(match) // 2) % len(match) - len(match) // 2
        if not lag:
            return f"{MISALIGNED}: its polarity is the opposite of its clean partner's"
        shift = f"{1000 * abs(lag) / sample_rate:.4g} ms {'late' if lag > 0 else 'early'}"
        return f"{MISALIGNED}: it is {shift} beside its clean partner, or another recording"
    frame = round(_FRAME_SECONDS * sample_rate)
    if len(clean) >= 10 * frame:
        (clean_floor, clean_top), (noisy_floor, noisy_top) = (
            _range_db(side, frame) for side in (clean, noisy)
        )
        # Beside the loud parts too, since the two sides may have been recorded at different gains.
        if min(clean_floor - noisy_floor, clean_floor - clean_top - (noisy_floor - noisy_top)) > 1.5:
            quieter = clean_floor - noisy_floor
            return f"{SWAPPED}: its pauses are {quieter:.0f} dB quieter than its clean partner's"
    return ""


def _cross_correlation(clean: Sound, noisy: Sound) -> Float[np.ndarray, " lag"]:
    """Partly whitened, so that a shift of a sample or two is not hidden by the speech's bass."""
    size = fft.next_fast_len(2 * len(clean), real=True)
    product = fft.rfft(noisy, size) * fft.rfft(clean, size).conj()
    return fft.irfft(product / (np.abs(product) + 1e-20) ** 0.6, size)


def _range_db(sound: Sound, frame: int) -> Float[np.ndarray, " 2"]:
    """The power of the quiet frames, and of the loud ones."""
    power = sound[: len(sound) // frame * frame].reshape(-1, frame).var(axis=1)
    return 10 * np.log10(np.percentile(power, [10, 95]) + 1e-20)
