"""Test signals for `em`. They share no code with the generator that it is trained on."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Inexact
from scipy import fft, signal

Waveform = Inexact[np.ndarray, " samples"]
Maker = Callable[[np.random.Generator, int], Waveform]

SAMPLES = 51_040
BAND = (0.02, 0.18)  # Cycles a sample.


def _phase(rng: np.random.Generator, samples: int) -> np.ndarray:
    return 2 * np.pi * (rng.uniform(*BAND) * np.arange(samples) + rng.random())


def tone(rng: np.random.Generator, samples: int) -> Waveform:
    return np.exp(1j * _phase(rng, samples))


def square(rng: np.random.Generator, samples: int) -> Waveform:
    return signal.square(_phase(rng, samples))


def band_limited_square(rng: np.random.Generator, samples: int) -> Waveform:
    """Only the harmonics below the Nyquist frequency, as behind an anti-aliasing filter."""
    phase = _phase(rng, samples)
    harmonics = np.arange(1, np.pi / (phase[1] - phase[0]), 2)[:, None]
    return np.sum(np.sin(harmonics * phase) / harmonics, axis=0)


def triangle(rng: np.random.Generator, samples: int) -> Waveform:
    return signal.sawtooth(_phase(rng, samples), 0.5)


def chirp(rng: np.random.Generator, samples: int, direction: int = 0, bend: float = 0) -> Waveform:
    """Between two frequencies of the band: upwards for a `direction` of 1, down for -1, either for 0."""
    start, end = np.sort(rng.uniform(*BAND, 2))[:: direction or rng.choice([-1, 1])]
    frequency = start + (end - start) * np.linspace(0, 1, samples) ** (1 + bend)
    return np.exp(2j * np.pi * (np.cumsum(frequency) + rng.random()))


def qpsk(rng: np.random.Generator, samples: int, symbol_length: int = 240, shaped: bool = True) -> Waveform:
    """Root-raised-cosine pulses with a roll-off of 0.35, or rectangular ones."""
    symbols = 1j ** rng.integers(4, size=samples // symbol_length + 2)
    baseband = np.repeat(symbols, symbol_length)
    if shaped:
        impulses = baseband * (np.arange(len(baseband)) % symbol_length == 0)
        edge = np.clip((np.abs(fft.fftfreq(len(impulses))) * symbol_length - 0.325) / 0.35, 0, 1)
        baseband = fft.ifft(fft.fft(impulses) * np.cos(np.pi / 2 * edge))
    return baseband[rng.integers(symbol_length) :][:samples] * tone(rng, samples)


def fm(rng: np.random.Generator, samples: int) -> Waveform:
    """One tone of 20-100 Hz at 48 kHz, with a modulation index of 2-8."""
    message = np.sin(2 * np.pi * (rng.uniform(20, 100) / 48_000 * np.arange(samples) + rng.random()))
    return np.exp(1j * rng.uniform(2, 8) * message) * tone(rng, samples)


def _together(*makers: Maker) -> Maker:
    return lambda rng, samples: sum((part := make(rng, samples)) / np.std(part) for make in makers)  # type: ignore[return-value]


def _burst(make: Maker, share: float) -> Maker:
    def burst(rng: np.random.Generator, samples: int) -> Waveform:
        length = round(share * samples)
        start = rng.integers(samples - length)
        return np.pad(make(rng, length), (start, samples - length - start))

    return burst


def _repeated(make: Maker, period: int) -> Maker:
    return lambda rng, samples: np.resize(make(rng, period), samples)


def _hopping(rng: np.random.Generator, samples: int) -> Waveform:
    return np.exp(2j * np.pi * np.cumsum(np.repeat(rng.uniform(*BAND, samples // 3000 + 1), 3000)[:samples]))


def _wide_noise(rng: np.random.Generator, samples: int, share: float) -> Waveform:
    """Gaussian, and flat over `share` of the positive frequencies, as OFDM is."""
    return fft.ifft(fft.fft(rng.normal(size=samples)) * (np.abs(fft.fftfreq(samples) - 0.25) < share / 4))


def _baseband(rng: np.random.Generator, samples: int) -> Waveform:
    return np.repeat(1j ** rng.integers(4, size=samples // 40 + 1), 40)[:samples]


Spoiler = Callable[[np.random.Generator, Waveform, Waveform], tuple[Waveform, Waveform]]


def _filtered(taps: np.ndarray) -> Spoiler:
    return lambda _, clean, noise: (
        signal.oaconvolve(clean, taps, "same"),
        signal.oaconvolve(noise, taps, "same"),
    )


def _stepped(rng: np.random.Generator, clean: Waveform, noise: Waveform) -> tuple[Waveform, Waveform]:
    """By 6-20 dB, at the same mean power."""
    later = np.arange(len(noise)) > rng.uniform(0.25, 0.75) * len(noise)
    stepped = noise * 10 ** (later * rng.uniform(6, 20) / 20)
    return clean, stepped * np.std(noise) / np.std(stepped)


def _impulsive(count: int, length: int) -> Spoiler:
    """Decaying bursts that start 30 dB over the noise."""

    def spoil(rng: np.random.Generator, clean: Waveform, noise: Waveform) -> tuple[Waveform, Waveform]:
        starts = np.bincount(rng.integers(len(noise), size=count), minlength=len(noise))
        envelope = np.convolve(starts, 31.6 * np.exp(-3 * np.arange(length) / length))[: len(noise)]
        return clean, noise + envelope * rng.permutation(noise)

    return spoil


class Probe(NamedTuple):
    make: Maker
    samples: int = SAMPLES
    iq: bool = False
    noise_slope: float = 0  # The noise's power goes as frequency ** -noise_slope.
    spoil: Spoiler | None = None  # What a receiver does to both parts, once the SNR is set.

    def pair(self, rng: np.random.Generator, snr_db: float) -> tuple[Waveform, Waveform]:
        """Noisy and clean, at a level between 1e-6 and 1e3."""
        clean = self.make(rng, self.samples)
        frequency = np.abs(fft.fftfreq(self.samples, 1 / self.samples))
        shape = np.maximum(frequency, 1) ** (-self.noise_slope / 2) * (frequency > 0)
        noise = fft.ifft(shape * (rng.normal(size=self.samples) + 1j * rng.normal(size=self.samples)))
        if not self.iq:
            clean, noise = clean.real, noise.real
        elif rng.random() < 0.5:
            clean = clean.conj()
        clean = clean / np.sqrt(np.mean(np.abs(clean) ** 2)) * 10 ** rng.uniform(-6, 3)
        noise *= np.linalg.norm(clean) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)
        if self.spoil:
            clean, noise = self.spoil(rng, clean, noise)
        dtype = np.complex64 if self.iq else np.float32
        return (clean + noise).astype(dtype), clean.astype(dtype)


KINDS = {
    "Rising chirp": Probe(functools.partial(chirp, direction=1)),
    "Falling chirp": Probe(functools.partial(chirp, direction=-1)),
    "Tone": Probe(tone),
    "Square": Probe(square),
    "Triangle": Probe(triangle),
    "QPSK": Probe(qpsk),
    "FM": Probe(fm),
}

HARD_CASES = {
    "Band-limited square": Probe(band_limited_square),
    "Two chirps and a tone": Probe(_together(chirp, chirp, tone)),
    "QPSK, FM and a chirp": Probe(_together(qpsk, fm, chirp)),
    "Tone burst, 10% of the time": Probe(_burst(tone, 0.1)),
    "Chirp burst, 20% of the time": Probe(_burst(chirp, 0.2)),
    "Sweep repeated every 5,000 samples": Probe(_repeated(chirp, 5000)),
    "Curved sweep": Probe(functools.partial(chirp, bend=1)),
    "Frequency hopping": Probe(_hopping),
    "QPSK, rectangular pulses": Probe(functools.partial(qpsk, shaped=False)),
    "QPSK, 8 samples a symbol": Probe(functools.partial(qpsk, symbol_length=8)),
    "Gaussian over 80% of the band": Probe(functools.partial(_wide_noise, share=0.8)),
    "Chirp in pink noise": Probe(chirp, noise_slope=1),
    "QPSK in pink noise": Probe(qpsk, noise_slope=1),
    "Tone, 1,000 samples": Probe(tone, 1_000),
    "Chirp, 8,000 samples": Probe(chirp, 8_000),
    "Chirp, 300,000 samples": Probe(chirp, 300_000),
    "IQ chirp": Probe(chirp, iq=True),
    "IQ QPSK": Probe(qpsk, iq=True),
    "IQ QPSK at 0 Hz, 40 samples a symbol": Probe(_baseband, iq=True),
    "IQ tone in pink noise": Probe(tone, iq=True, noise_slope=1),
}

# What receivers do to a chirp and its noise.
RECEIVED = {
    "White noise": Probe(chirp),
    "A filter that passes 80% of the band": Probe(chirp, spoil=_filtered(signal.firwin(63, 0.8))),
    "A steep one that passes 90%": Probe(chirp, spoil=_filtered(signal.firwin(255, 0.9))),
    "A half-band filter": Probe(chirp, spoil=_filtered(signal.firwin(101, 0.5))),
    "A step of 6-20 dB in the noise": Probe(chirp, spoil=_stepped),
    "100 impulses of one sample": Probe(chirp, spoil=_impulsive(100, 1)),
    "20 impulses of 30 samples": Probe(chirp, spoil=_impulsive(20, 30)),
}
