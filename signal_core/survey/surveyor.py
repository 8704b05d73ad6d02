"""Walks a recording in blocks, splits each into patches of its spectrogram, and names them."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Complex, Float, Inexact
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.signal import hilbert

from signal_core.audio_io.buffers import Backlog
from signal_core.audio_io.recording import Block
from signal_core.survey.finding import Finding
from signal_core.survey.lines import Signal, strongest_line

_BLOCK, _FRAME, _HOP = 65_536, 256, 128
# Of unit energy, so that white noise has its own power in each bin.
_TAPER = (np.sin(np.pi * np.arange(_FRAME) / _FRAME) ** 2 / np.sqrt(3 * _FRAME / 8)).astype(np.float32)
_MOST_PATCHES, _MOST_LINES = 64, 6  # In a block, and in a patch.
# A patch's summed power over the noise's. Less is what a model leaves of noise alone.
_LEAST_EVIDENCE = 60.0
_RANGE = 1e-4  # Under the strongest bin of its frame, a bin may be only that one's leakage.
_SPLATTER = 0.01  # A patch this much weaker than a burst, and within its time, is that one's side lobe.
_TIME_SHARE, _BAND_SHARE = 0.99, 0.95  # Of a burst's energy, within its edges.


class Surveyor:
    """Give it each block of a model's output, with what was removed. `findings` is whole after `end`."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._open: list[Finding] = []
        self._cleaned, self._removed, self._position = Backlog(), Backlog(), 0

    def push(self, cleaned: Block, removed: Block) -> None:
        self._cleaned.append(cleaned.copy())
        self._removed.append(removed)
        while len(self._cleaned) >= 2 * _BLOCK:
            self._survey(_BLOCK)

    def end(self) -> None:
        if len(self._cleaned):
            self._survey(len(self._cleaned))
        self.findings += self._open
        self.findings.sort(key=lambda finding: finding.start)

    def _survey(self, size: int) -> None:
        pairs = zip(self._cleaned.take(size).T, self._removed.take(size).T, strict=True)
        found = [
            each._replace(start=each.start + self._position, stop=each.stop + self._position, channel=channel)
            for channel, pair in enumerate(pairs)
            for each in _in_block(*pair)
        ]
        for later in sorted(found, key=lambda finding: finding.start):
            self.findings += [each for each in self._open if each.over(later)]
            self._open = [each for each in self._open if not each.over(later)]
            for index, earlier in enumerate(self._open):
                if both := earlier.joined(later):
                    self._open[index] = both
                    break
            else:
                self._open.append(later)
        self._position += size


def _spectra(signal: Signal) -> Complex[np.ndarray, "freq time"]:
    """Frames centred on each hop, from the lowest frequency up. SciPy's STFT takes ten times as long."""
    frames = sliding_window_view(np.pad(signal, _HOP), _FRAME)[::_HOP]
    return fft.fftshift(fft.fft(frames * _TAPER), axes=1).T


def _in_block(
    cleaned: Inexact[np.ndarray, " samples"], removed: Inexact[np.ndarray, " samples"]
) -> Iterator[Finding]:
    if len(cleaned) < _FRAME or not (peak := np.abs(cleaned).max()):
        return
    real = not np.iscomplexobj(cleaned)
    cleaned, removed = (
        (hilbert(part / peak) if real else part / peak).astype(np.complex64) for part in (cleaned, removed)
    )
    spectra = _spectra(cleaned)
    heard = slice(_FRAME // 2 if real else 0, None)
    # Where the model left the input alone, the noise is still in it.
    left = float(np.median(np.abs(spectra[heard]) ** 2))
    noise = ndimage.median_filter(np.mean(np.abs(_spectra(removed)) ** 2, axis=1), 9, mode="nearest")[:, None]
    noise = np.maximum(noise, 0.1 * noise[heard].mean()) + 10 * left + 1e-20
    floor = 0.02 * noise + 15 * left

    bursts: list[tuple[Finding, float]] = []
    for patch, box in _patches(np.abs(spectra) ** 2, floor, noise):
        first = (box[1].start - 1) * _HOP
        signal = _isolated(spectra, patch, box)[max(-first, 0) : len(cleaned) - first]
        first, energy = max(first, 0), np.sum(np.abs(signal) ** 2)
        margin = 2 * _FRAME
        if any(
            energy < _SPLATTER * its
            and other.start - margin <= first
            and first + len(signal) <= other.stop + margin
            for other, its in bursts
        ):
            continue
        for _ in range(_MOST_LINES):
            if np.sum(np.abs(signal) ** 2) < 0.02 * energy or not (line := strongest_line(signal)):
                break
            signal = line[1]
            yield line[0]._replace(start=first + line[0].start, stop=first + line[0].stop)
        for burst, strength in _bursts(signal, floor, noise):
            burst = burst._replace(
                start=max(first + burst.start, 0), stop=min(first + burst.stop, len(cleaned))
            )
            if strength > 0.05 * energy:
                bursts.append((burst, strength))
                yield burst


def _bursts(
    signal: Signal, floor: Float[np.ndarray, "freq 1"], noise: Float[np.ndarray, "freq 1"]
) -> Iterator[tuple[Finding, float]]:
    """Each patch as a burst, with its energy."""
    power = np.abs(_spectra(np.pad(signal, (0, max(_FRAME - len(signal), 0))))) ** 2
    for patch, (band, span) in _patches(power, floor, noise):
        kept = power[band, span] * patch
        start, stop = (round((span.start + edge - 0.5) * _HOP) for edge in _extent(kept.sum(0), _TIME_SHARE))
        low, high = ((band.start + edge - 0.5) / _FRAME - 0.5 for edge in _extent(kept.sum(1), _BAND_SHARE))
        yield Finding("burst", start, stop, low, high), float(kept.sum()) * _HOP / _FRAME


def _patches(
    power: Float[np.ndarray, "freq time"],
    floor: Float[np.ndarray, "freq 1"],
    noise: Float[np.ndarray, "freq 1"],
) -> Iterator[tuple[np.ndarray, tuple[slice, slice]]]:
    """The strongest connected regions above `floor`: each one's mask, and the box that it is cut to."""
    above = power > np.maximum(floor, _RANGE * power.max(axis=0))
    labels, count = ndimage.label(ndimage.maximum_filter(above, 3))
    evidence = np.bincount(labels.ravel(), (power * above / noise).ravel(), count + 1)[1:]
    boxes = ndimage.find_objects(labels)
    for index in np.argsort(-evidence)[:_MOST_PATCHES]:
        if evidence[index] > _LEAST_EVIDENCE:
            yield labels[boxes[index]] == index + 1, boxes[index]


def _isolated(
    spectra: Complex[np.ndarray, "freq time"], patch: np.ndarray, box: tuple[slice, slice]
) -> Signal:
    """One patch's signal, from where its first frame starts."""
    alone = np.zeros((patch.shape[1] + 2, _FRAME), spectra.dtype)
    alone[1:-1, box[0]] = (spectra[box] * patch).T
    frames = fft.ifft(fft.ifftshift(alone, axes=1)) / _TAPER.max()  # Hann windows overlap to a constant.
    return (frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()


def _extent(energy: Float[np.ndarray, " places"], share: float) -> tuple[int, int]:
    tail = (1 - share) / 2
    first, last = np.searchsorted(np.cumsum(energy), np.sum(energy) * np.array([tail, 1 - tail]))
    return int(first), int(last) + 1
