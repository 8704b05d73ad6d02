"""The noise's power at each time and frequency: a spectrum, times a level that may step."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.guarded.planes import Planes, across, beside, means, opened, planes
from fracfusion_jax.em.layers import log
from fracfusion_jax.em.noise_floor import BINS, Floor
from fracfusion_jax.em.transforms import power, taper
from signal_core.fft import fft

_SLICE = 8  # Frames whose level is taken together.
_BANDS = 16
_CUES = 4
_STEPS = (1, 3, 9, 27)


class Spectra(NamedTuple):
    """Logarithms of a spectrogram, and of its mean and its typical power in each bin."""

    logs: Float[Array, "batch time bins"]
    mean: Float[Array, "batch bins"]
    typical: Float[Array, "batch bins"]

    @classmethod
    def of(cls, spectra: Complex[Array, "batch time bins"], share: Float[Array, "batch time 1"]) -> "Spectra":
        powers = power(spectra) / (share + 1e-4)
        # A mean of logarithms hardly notices a sweep or a burst. Euler's constant removes its bias on noise.
        logs = log(powers) + np.euler_gamma
        weight = (share / share.sum(1, keepdims=True)).swapaxes(1, 2)
        return cls(logs, log(weight @ powers)[:, 0], (weight @ logs)[:, 0])


def local_floor(signal: Complex[Array, "batch size"], present: Float[Array, "batch size"]) -> Floor:
    """All that is wider than a line counts as its noise, whether it is noise or another signal."""
    frames = signal.reshape(len(signal), -1, BINS) * taper(BINS)
    _, mean, typical = Spectra.of(fft(frames), means(present, BINS)[..., None])
    floor = jnp.exp(opened(across(typical, 3)[0], 17)[0])
    # Leakage fills a filter's stop band, so its silence must not be trusted.
    floor = log(floor + 0.03 * floor.mean(-1, keepdims=True))
    return Floor(floor, ((mean - floor) / 3)[..., None], jnp.maximum(mean, floor))


class NoiseMap(NamedTuple):
    spectrum: Float[Array, "batch bins"]
    level: Float[Array, "batch time 1"]  # Times `share`.
    share: Float[Array, "batch time 1"]  # Of each frame that is not digital silence.
    cues: Float[Array, "cue batch bins"]  # What else the estimator wants later stages to know.

    def whitening(self) -> Float[Array, "batch time bins"]:
        return (1 / self.level) * (1 / self.spectrum)[:, None]

    def level_of(self, frames: int) -> Float[Array, "batch frames 1"]:
        return _in_longer_frames(self.level, frames)

    def share_of(self, frames: int) -> Float[Array, "batch frames 1"]:
        return _in_longer_frames(self.share, frames)


def _in_longer_frames(values: Float[Array, "batch time 1"], frames: int) -> Float[Array, "batch frames 1"]:
    count = values.shape[1]
    span = 2 * count // frames
    weights = np.pad(taper(span) ** 2, (0, count - span)) if frames > 1 else np.ones(count, np.float32)
    return np.stack([np.roll(weights / weights.sum(), frame * span // 2) for frame in range(frames)]) @ values


class Noise(nn.Module):
    """A plateau in the spectrum is a receiver's noise or a wide signal. What stands on it tells which."""

    width: int
    real: bool

    @nn.compact
    def __call__(
        self,
        spectra: Complex[Array, "batch time bins"],
        share: Float[Array, "batch time 1"],
        before_lines: Floor,
        findings: Float[Array, "finding batch"],
    ) -> tuple[NoiseMap, Float[Array, "feature batch"]]:
        """Also returns a summary of what was seen."""
        batch = len(spectra)
        logs, mean, typical = Spectra.of(spectra, share)
        smoothed = across(typical, 3, 2 * BINS)
        estimates = jnp.concatenate([opened(smoothed[0], 2 * BINS, 65, 17, 5), smoothed])

        # How far each band stands from its typical power, in slices of time.
        cells = means(logs - typical[:, None], BINS // _BANDS) * (share > 0.5)
        sliced = cells.reshape(batch, -1, _SLICE, _BANDS).mean(2)
        level = sliced.mean(-1, keepdims=True)
        extremes = planes(sliced, -sliced, sliced - level, level - sliced).max(2)

        place = (np.arange(BINS, dtype=np.float32) + 0.5) / BINS
        position = np.outer(
            [self.real, not self.real], 2 * place - 1 if self.real else np.cos(2 * np.pi * place)
        )
        mirrored = typical if self.real else typical[:, -np.arange(BINS)]
        contrasts = [estimates[1:] - estimates[0], typical - estimates[1:4]]
        contrasts.append(
            planes(mean - typical, typical - mirrored, before_lines.log_mean - mean, typical / 3)
        )
        hidden = Planes(self.width)(
            _soft_log(3 * jnp.concatenate([*contrasts, jnp.repeat(extremes, BINS // _BANDS, -1)])),
            jnp.asarray(position[:, None], jnp.float32),
            findings[..., None],
        )
        hidden = jnp.moveaxis(hidden, 0, -1)
        for step in _STEPS:
            around = hidden[:, (np.arange(BINS)[:, None] + step * np.arange(-1, 2)) % BINS]
            hidden += 0.5 * nn.relu(nn.Dense(self.width)(around.reshape(batch, BINS, -1)))
        hidden = jnp.moveaxis(hidden, -1, 0)
        summary = jnp.concatenate([hidden.mean(-1), hidden.max(-1) / 2])
        hidden = nn.relu(Planes(self.width)(hidden, summary[..., None]))
        choice, offset, cues = jnp.split(
            Planes(len(estimates) + 1 + _CUES, 0.02)(hidden), [len(estimates), len(estimates) + 1]
        )
        odds = jnp.exp(
            jnp.clip(choice + np.array([0.5, 1, 0, -1, -2, -1], np.float32)[:, None, None], -20, 20)
        )
        floor = sum(odds * estimates) / sum(odds) + offset[0]

        # A rise that lasts is a step in the noise, as far as the summary agrees. A brief one is a burst.
        rough = sum(beside(cells.mean(-1), -1, 0, 1)) / 3
        (steady,) = opened(jnp.where(share[..., 0] > 0.5, rough, 20), 17)
        steady = jnp.where(steady < 20, steady, 0)
        lowest = steady.min(-1, keepdims=True)
        belief, anchor = nn.sigmoid(Planes(2, 0.02)(summary))[..., None]
        level = jnp.exp(belief * (steady - lowest) + anchor * lowest)[..., None] * (share + 1e-3)
        return NoiseMap(jnp.exp(floor), level, share, cues), summary


def _soft_log(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.sign(values) * jnp.log(1 + jnp.abs(values)) / 1.5
