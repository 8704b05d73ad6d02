"""Structural similarity of spectrograms."""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from signal_core.metrics.checks import Signal, Unscorable, checked_pair

_SSIM_WINDOW = 7


def ssim(
    clean: Signal, estimate: Signal, rate: float | None = None, *, frame: int = 512, range_db: float = 60.0
) -> float:
    """SSIM of the log-magnitude spectrograms, over the `range_db` below the reference's peak.

    Frames are counted in samples, so `rate` makes no difference. Complex signals keep both sidebands.
    """
    from skimage.metrics import structural_similarity

    pair = np.stack(checked_pair(clean, estimate))
    shortest = frame + (_SSIM_WINDOW - 1) * (frame // 2)
    if pair.shape[1] < shortest:
        raise Unscorable(f"shorter than {shortest} samples")
    reference, image = (spectrogram_db(signal, frame, frame // 2) for signal in pair)
    floor = reference.max() - range_db
    reference, image = (np.clip((levels - floor) / range_db, 0, 1) for levels in (reference, image))
    return float(structural_similarity(reference, image, win_size=_SSIM_WINDOW, data_range=1.0))


def spectrogram_db(signal: Signal, frame: int, hop: int) -> Float[np.ndarray, "frames bins"]:
    """Levels of Hann-windowed frames, from the lowest frequency to the highest."""
    frames = sliding_window_view(signal, frame)[::hop] * np.hanning(frame + 1)[:-1]
    spectra = np.fft.fftshift(np.fft.fft(frames), axes=1) if np.iscomplexobj(signal) else np.fft.rfft(frames)
    return 20 * np.log10(np.abs(spectra) + 1e-12)
