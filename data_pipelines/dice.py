"""An example's random numbers, on the device."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# More than one example ever takes.
DICE = 160


class Dice:
    """Hands out an example's uniform random numbers, each once."""

    def __init__(self, uniforms: Float[Array, " dice"]) -> None:
        self._uniforms, self._used = uniforms, 0

    def many(self, count: int, low: float = -1.0, high: float = 1.0) -> Float[Array, " count"]:
        self._used += count
        return low + (high - low) * jax.lax.slice_in_dim(self._uniforms, self._used - count, self._used)

    def between(self, low: float, high: float) -> Float[Array, ""]:
        return self.many(1, low, high)[0]

    def chance(self, probability: float) -> Array:
        return self.between(0, 1) < probability


def decibels(value: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.exp(value * (np.log(10) / 20))
