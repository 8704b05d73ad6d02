"""A source-filter vocoder: the vocal tract of a recording, driven by any pitch and breath."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import fft, ndimage

from data_pipelines.speech.synthetic_noise import Rng, Sound, drift, log_uniform

FRAME_RATE = 125
_HOPS_A_FRAME = 4
_EMPHASIS = 0.95
Track = Float[np.ndarray, " time"]


class Tract(NamedTuple):
    """A voice without its pitch, at FRAME_RATE, and the sound that it was taken from."""

    envelope_db: Float[np.ndarray, "time freq"]
    vowel: Bool[np.ndarray, " time"]
    sound: Sound


def frequencies(rate: int) -> Float[np.ndarray, " freq"]:
    return fft.rfftfreq(_HOPS_A_FRAME * (rate // FRAME_RATE), 1 / rate)


def _window(rate: int) -> Float[np.ndarray, " frame"]:
    return np.hanning(_HOPS_A_FRAME * (rate // FRAME_RATE) + 1)[:-1]


def _spectra(sound: Sound, rate: int) -> np.ndarray:
    window = _window(rate)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(sound, len(window) // 2), len(window))
    return fft.rfft((frames[: len(sound) : rate // FRAME_RATE] * window).astype(np.float32))


def analyse(sound: Sound, rate: int) -> Tract:
    """Each frame's envelope by linear prediction, and whether it is loud and low enough to be a vowel."""
    hertz, power = frequencies(rate), np.abs(_spectra(sound, rate)).astype(np.float64) ** 2
    emphasis = np.abs(1 - _EMPHASIS * np.exp(-2j * np.pi * hertz / rate)) ** 2
    lags = np.arange(rate // 1000 + 3)
    # The taper on the lags widens each pole, so that none settles on one harmonic.
    correlation = fft.irfft(power * emphasis)[:, lags] * np.exp(-0.5 * (2 * np.pi * 40 * lags / rate) ** 2)
    correlation[:, 0] = correlation[:, 0] * 1.0001 + 1e-9
    toeplitz = correlation[:, np.abs(lags[1:, None] - lags[1:])]
    predictor = np.linalg.solve(toeplitz, correlation[:, 1:, None])[..., 0]
    residual = correlation[:, :1] - np.sum(predictor * correlation[:, 1:], axis=1, keepdims=True)
    inverse = fft.rfft(np.c_[np.ones(len(predictor)), -predictor], len(_window(rate)))
    envelope_db = 10 * np.log10(residual / np.abs(inverse) ** 2 / np.maximum(emphasis, 0.01))

    low = power[:, (hertz > 100) & (hertz < 1500)].sum(1)
    vowel = (low > 0.6 * power.sum(1)) & (low > 0.02 * np.percentile(low, 90))
    return Tract(envelope_db, ndimage.median_filter(vowel, 5), sound)


def at_samples(track: Track, rate: int) -> Sound:
    hop = rate // FRAME_RATE
    return np.interp(np.arange(len(track) * hop) / hop, np.arange(len(track)), track)


def synthesise(
    rng: Rng,
    envelope_db: Float[np.ndarray, "time freq"],
    pitch: Track,
    breath: Track,
    rate: int,
    roughness: float = 0.0,
) -> Sound:
    """Pulses at `pitch`, in hertz, and noise, through `envelope_db`.

    `breath` is the noise's share of the amplitude in the bass, and it grows with frequency. `roughness`, from
    0 to 1, adds what a strained voice has: jitter, flutter and half the pitch.
    """
    hop = rate // FRAME_RATE
    samples, seconds = len(pitch) * hop, len(pitch) / FRAME_RATE
    jitter = (log_uniform(rng, 0.001, 0.008) + 0.03 * roughness) * drift(rng, samples, int(90 * seconds) + 1)
    flutter = np.sin(2 * np.pi * np.cumsum(rng.uniform(50, 170) * (1 + 0.1 * drift(rng, samples, 30))) / rate)
    hertz = at_samples(pitch, rate) * np.exp(jitter + 0.1 * roughness * rng.random() ** 2 * flutter)
    half_phase = np.pi * np.cumsum(hertz) / rate + 0.1
    # The Dirichlet kernel: every harmonic under the Nyquist frequency, at one level.
    count = np.maximum(rate / 2 // hertz, 1)
    pulses = (np.sin((2 * count + 1) * half_phase) / np.sin(half_phase) - 1) / np.sqrt(2 * count)
    pulses *= 1 + roughness * rng.random() ** 3 * np.cos(half_phase)
    pulses *= np.exp((0.04 + 0.4 * roughness) * drift(rng, samples, int(rng.uniform(50, 200) * seconds) + 1))

    noisy = np.minimum(breath[:, None] * (1 + (frequencies(rate) / rng.uniform(1200, 4000)) ** 2), 1)
    source = (
        _spectra(pulses, rate) * np.sqrt(1 - noisy**2) + _spectra(rng.standard_normal(samples), rate) * noisy
    )
    # A vocal tract has minimum phase, which the causal half of the cepstrum gives.
    cepstrum = fft.irfft((envelope_db * (np.log(10) / 20)).astype(np.float32))
    cepstrum[:, 1:] *= 2
    cepstrum[:, cepstrum.shape[1] // 2 :] = 0
    frames = fft.irfft(source * np.exp(fft.rfft(cepstrum))) * _window(rate)
    sound = np.zeros((len(frames) + _HOPS_A_FRAME - 1, hop))
    for index, part in enumerate(np.split(frames, _HOPS_A_FRAME, axis=1)):
        sound[index : index + len(frames)] += part
    return sound.ravel()[_HOPS_A_FRAME // 2 * hop :][:samples]
