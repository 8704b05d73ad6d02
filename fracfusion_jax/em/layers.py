"""Layers shared by the learned parts. They wrap around in frequency, so no bin is special."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

TINY = 1e-10  # A power 100 dB below the input's.


def log(power: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.log(power + TINY)


def squash(log_ratio: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Brings a log SNR into the range that suits a layer."""
    return jnp.clip(log_ratio, -6, 15) / 3


def head(features: int, name: str | None = None) -> nn.Dense:
    """A last layer that starts near zero, so that training starts from the classical rule it corrects."""
    return nn.Dense(features, kernel_init=nn.initializers.normal(0.02), name=name)


class Neighbours(nn.Module):
    """A residual block that looks `step` bins to each side, and `time_step` frames if that is not 0."""

    step: int
    time_step: int = 0

    @nn.compact
    def __call__(self, features: Float[Array, "*batch freq channel"]) -> Float[Array, "*batch freq channel"]:
        shifts = [(self.step, -2)] + [(self.time_step, -3)] * bool(self.time_step)
        around = [jnp.roll(features, side * step, axis) for step, axis in shifts for side in (-1, 1)]
        width = features.shape[-1]
        return features + 0.5 * nn.relu(nn.Dense(width)(jnp.concatenate([features, *around], axis=-1)))
