"""Blind classical filters, and the oracle mask. The blind ones take the noise from medians of bins."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Inexact
from scipy import fft, ndimage, signal

Waveform = Inexact[np.ndarray, " samples"]
Filter = Callable[[Waveform], Waveform]


def _snr_per_bin(spectrum: np.ndarray, smoothing: int | tuple[int, int]) -> np.ndarray:
    """Smoothed power over the noise's. The median of a noise bin's power is ln 2 times its mean."""
    power = np.abs(spectrum) ** 2
    return ndimage.uniform_filter(power, smoothing) / (np.median(power) / np.log(2) + 1e-300)


def _wiener(ratio: np.ndarray, threshold: float) -> np.ndarray:
    return np.where(ratio > threshold, 1 - 1 / np.maximum(ratio, 1), 0)


def _in_whole_spectrum(noisy: Waveform, gain: Callable[[np.ndarray], np.ndarray]) -> Waveform:
    if np.iscomplexobj(noisy):
        spectrum = fft.fftshift(fft.fft(noisy.astype(complex)))
        return fft.ifft(fft.ifftshift(spectrum * gain(spectrum)))
    spectrum = fft.rfft(noisy.astype(float))
    return fft.irfft(spectrum * gain(spectrum), len(noisy))


def _in_stft(
    noisy: Waveform, window: str, frame: int, hop: int, gain: Callable[..., np.ndarray], *others: Waveform
) -> Waveform:
    """Applies `gain(spectrum of noisy, *spectra of others)`."""
    two_sided = np.iscomplexobj(noisy)
    framing = {"window": window, "nperseg": frame, "noverlap": frame - hop}
    padded = np.pad(np.stack([noisy, *others]) * np.float64(1), ((0, 0), (0, max(frame - len(noisy), 0))))
    spectra = signal.stft(padded, return_onesided=not two_sided, **framing)[2]
    return signal.istft(spectra[0] * gain(*spectra), input_onesided=not two_sided, **framing)[1][: len(noisy)]


def fft_threshold(noisy: Waveform, smoothing: int, threshold: float) -> Waveform:
    return _in_whole_spectrum(noisy, lambda spectrum: _wiener(_snr_per_bin(spectrum, smoothing), threshold))


def fft_threshold_in_coloured_noise(noisy: Waveform, smoothing: int = 16, threshold: float = 2.5) -> Waveform:
    """`fft_threshold` against a noise spectrum drawn through the median of each octave."""

    def gain(spectrum: np.ndarray) -> np.ndarray:
        zero = len(spectrum) // 2 if np.iscomplexobj(noisy) else 0
        octave = np.log2(np.maximum(np.abs(np.arange(len(spectrum)) - zero), 1))
        power, band = np.abs(spectrum) ** 2, octave.astype(int)
        bands = np.unique(band)
        medians = np.log([np.median(power[band == index]) + 1e-300 for index in bands])
        whitened = spectrum * np.exp(-0.5 * np.interp(octave, bands + 0.5, medians))
        return _wiener(_snr_per_bin(whitened, smoothing), threshold)

    return _in_whole_spectrum(noisy, gain)


def band_pass(noisy: Waveform, smoothing: int = 32, threshold: float = 2) -> Waveform:
    """A brick wall around the strongest stretch of spectrum that stays above the noise."""

    def gain(spectrum: np.ndarray) -> np.ndarray:
        ratio = _snr_per_bin(spectrum, smoothing)
        stretches, _ = ndimage.label(ratio > threshold)
        return stretches == stretches[np.argmax(ratio)]

    return _in_whole_spectrum(noisy, gain)


def stft_wiener(noisy: Waveform, frame: int, smoothing: tuple[int, int], threshold: float) -> Waveform:
    """`smoothing` is in (bins, frames)."""
    return _in_stft(
        noisy,
        "hann",
        frame,
        frame // 4,
        lambda spectrum: _wiener(_snr_per_bin(spectrum, smoothing), threshold),
    )


def oracle_mask(noisy: Waveform, clean: Waveform) -> Waveform:
    """The Wiener mask from the true signal and noise, on the paper's framing. It is not blind."""

    def gain(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
        return np.abs(clean) ** 2 / (np.abs(clean) ** 2 + np.abs(noisy - clean) ** 2 + 1e-300)

    return _in_stft(noisy, "hamming", 510, 160, gain, clean)


# The settings follow trials on `probes.KINDS` at -10 dB, with seeds that no table uses.
BLIND_FILTERS: dict[str, Filter] = {
    "FFT peaks": functools.partial(fft_threshold, smoothing=3, threshold=5.0),
    "FFT smoothed": functools.partial(fft_threshold, smoothing=16, threshold=2.5),
    "FFT by octave": fft_threshold_in_coloured_noise,
    "Band-pass": band_pass,
    "STFT 512": functools.partial(stft_wiener, frame=512, smoothing=(1, 31), threshold=2.5),
    "STFT 4096": functools.partial(stft_wiener, frame=4096, smoothing=(1, 15), threshold=4.0),
}
