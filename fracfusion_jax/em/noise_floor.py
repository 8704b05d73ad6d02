"""Tells the noise's spectrum, which may be coloured, from the signals that stand on it."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.layers import Neighbours, head, log, squash
from fracfusion_jax.em.transforms import frame_weight, power, smooth, to_frames
from signal_core.fft import fft

BINS = 256
CUES = 8


class Floor(NamedTuple):
    log_power: Float[Array, "batch bins"]
    cues: Float[Array, "batch bins cue"]  # What else the estimator wants later stages to know.
    log_mean: Float[Array, "batch bins"]  # The input's own spectrum.

    def on_grid(self, bins: int) -> Float[Array, "batch new_bins"]:
        return stretch(self.log_power, bins)


def stretch(values: Float[Array, "batch bins *rest"], bins: int) -> Float[Array, "batch new_bins *rest"]:
    """The nearest of `values` to each of `bins` equally spaced frequencies."""
    have = values.shape[1]
    if bins <= have:
        return values[:, :: have // bins]
    return jnp.roll(jnp.repeat(values, bins // have, axis=1), -(bins // have // 2), axis=1)


def _opening(values: Float[Array, "batch bins"], width: int) -> Float[Array, "batch bins"]:
    """Shaves off every bump narrower than `width`, and leaves slopes alone."""
    wrapped = jnp.pad(values, ((0, 0), (width - 1, width - 1)), mode="wrap")
    lowest = jax.lax.reduce_window(wrapped, np.inf, jax.lax.min, (1, width), (1, 1), "VALID")
    return jax.lax.reduce_window(lowest, -np.inf, jax.lax.max, (1, width), (1, 1), "VALID")


class NoiseFloor(nn.Module):
    """A learned blend of classical estimates, bin by bin."""

    width: int

    @nn.compact
    def __call__(self, signal: Complex[Array, "batch size"], present: Float[Array, "batch size"]) -> Floor:
        weight = frame_weight(present, BINS)
        spectrogram = power(fft(to_frames(signal, BINS))) / (weight + 1e-4)
        weight /= weight.sum(axis=1, keepdims=True)
        log_mean = log(jnp.sum(spectrogram * weight, axis=1))
        # A mean of logarithms hardly notices a sweep or a burst. Euler's constant removes its bias on noise.
        typical = jnp.sum(log(spectrogram) * weight, axis=1) + np.euler_gamma
        smoothed = smooth(typical, -1)
        ranked = jnp.sort(smoothed, axis=-1)
        flat = [jnp.broadcast_to(ranked[:, rank, None], typical.shape) for rank in (BINS // 16, BINS // 2)]
        estimates = jnp.stack(
            [*flat, typical, *(_opening(smoothed, width) for width in (5, 17, 65))], axis=-1
        )

        fill = present.mean(axis=1, keepdims=True)
        energy = power(signal)
        # Gaussian noise gives 0. This is the only sign of a signal that fills the band evenly.
        kurtosis = log(fill * jnp.mean(energy**2, 1, keepdims=True)) - log(
            2 * jnp.mean(energy, 1, keepdims=True) ** 2
        )
        whole = [jnp.log(fill) / 3, jnp.arcsinh(10 * kurtosis), squash(-flat[0][:, :1])]
        features = jnp.concatenate(
            [
                jnp.arcsinh(
                    3 * (jnp.concatenate([estimates[..., 1:], log_mean[..., None]], -1) - estimates[..., :1])
                )
                / 2,
                jnp.arcsinh(3 * (estimates[..., 2:3] - estimates[..., 3:])) / 2,
                jnp.arcsinh(3 * (log_mean - typical))[..., None] / 2,
                jnp.repeat(jnp.stack(whole, axis=-1), BINS, axis=1),
            ],
            axis=-1,
        )
        hidden = nn.Dense(self.width)(features)
        for step in (1, 3, 9, 27):
            hidden = Neighbours(step)(hidden)
        hidden = nn.relu(
            nn.Dense(self.width)(
                jnp.concatenate([hidden, jnp.broadcast_to(hidden.mean(1, keepdims=True), hidden.shape)], -1)
            )
        )
        count = estimates.shape[-1]
        choice, offset, cues = jnp.split(head(count + 1 + CUES)(hidden), [count, count + 1], axis=-1)
        blend = nn.softmax(choice + np.array([0, 0, -2, -1, 0, 1], np.float32))
        return Floor(jnp.sum(blend * estimates, axis=-1) + offset[..., 0], cues, log_mean)
