"""Finds the strongest tone or chirp in a signal whose noise is gone, and takes it out."""

import numpy as np
from jaxtyping import Complex
from scipy import fft, ndimage

from signal_core.survey.finding import Finding

Signal = Complex[np.ndarray, " samples"]

_TRACK = 128  # Samples. A line's amplitude is averaged over this many.
_SHORTEST_CHIRP, _SHORTEST_TONE = 256, 16_384
_STEADY_SHARE = 0.75  # Of the energy along a line's track, the least that must have one phase.


def _peak(signal: Signal) -> float:
    """The strongest frequency, off the grid."""
    size = fft.next_fast_len(2 * len(signal))
    heights = np.abs(fft.fft(signal, size))
    top = int(heights.argmax())
    left, middle, right = heights.take([top - 1, top, top + 1], mode="wrap").tolist()
    return ((top + 0.5 * (right - left) / (2 * middle - left - right + 1e-30)) / size + 0.5) % 1 - 0.5


def _sweep(frequency: float, rate: float, size: int) -> Signal:
    time = np.arange(size)
    cycles = time * (frequency + 0.5 * rate * time)
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)  # Whose sines are five times as fast.
    return np.cos(angle) + 1j * np.sin(angle)


def _fit(signal: Signal) -> tuple[float, float]:
    """The first frequency and the rate. A sweep times its own past is a tone at the rate times the lag."""
    rate = 0.0
    for lag in (len(signal) // 16, len(signal) // 3):
        level = signal * _sweep(0, -rate, len(signal))
        rate += _peak(level[lag:] * level[:-lag].conj()) / lag
    return _peak(signal * _sweep(0, -rate, len(signal))), rate


def _amplitude(signal: Signal, sweep: Signal) -> Signal:
    return ndimage.uniform_filter1d(ndimage.uniform_filter1d(signal * sweep.conj(), _TRACK), _TRACK)


def strongest_line(signal: Signal) -> tuple[Finding, Signal] | None:
    """The line, and the signal without it. None if the strongest thing here is not a line."""
    if len(signal) < _SHORTEST_CHIRP:
        return None
    sweep = _sweep(*_fit(signal), len(signal))
    size = np.abs(_amplitude(signal, sweep))
    # The level at which most of the energy lies, which a stronger signal that crosses hardly moves.
    ranked = np.sort(size)
    (on,) = np.nonzero(size > 0.5 * ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)])
    start, stop = int(on[0]), int(on[-1]) + 1
    if stop - start < _SHORTEST_CHIRP or len(on) < 0.9 * (stop - start):
        return None

    part = signal[start:stop]
    frequency, rate = _fit(part)
    swept = abs(rate) * len(part) ** 2 > 8  # In bins of its own spectrum.
    frequency, rate = (frequency, rate) if swept else (_peak(part), 0.0)
    sweep = _sweep(frequency, rate, len(part))
    along = _amplitude(part, sweep)
    if abs(along.mean()) ** 2 < _STEADY_SHARE * np.mean(np.abs(along)) ** 2:
        return None
    # A brief carrier is a packet's, even if it drifts a little as it starts.
    if len(part) < _SHORTEST_TONE and abs(rate) * len(part) * _TRACK < 2:
        return None
    rest = signal.copy()
    rest[start:stop] -= along.mean() * sweep
    return Finding("chirp" if swept else "tone", start, stop, frequency, frequency + rate * len(part)), rest
