"""The level that a speech network's input is divided by."""

import math
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from signal_core.causal import Memory
from signal_core.masking import SILENT_POWER

LevelRule = Literal["mean", "robust"]

# The mean of the louder frames' decibels reads about this much under the "mean" level of noisy speech.
_ROBUST_GAIN = 10 ** (3 / 10)
# Speech's loudest frames stay under this.
_CEILING = 10 ** (18 / 10)
# The running level closes these shares of its distance from each frame, and is never 12 dB under one.
_RISE, _FALL = 1 / 50, 1 / 200
_HEADROOM = 1.2 * math.log(10)


def mean_level(power: Float[Array, "batch time freq"]) -> Float[Array, "batch 1 1"]:
    """A spectrogram's typical magnitude, with each frame weighted by its own, so silence does not count."""
    frame_power = jnp.mean(power, axis=2, keepdims=True)
    weight = jnp.sum(jnp.sqrt(frame_power), axis=1, keepdims=True)
    return jnp.sum(frame_power, axis=1, keepdims=True) / jnp.maximum(weight, SILENT_POWER**0.5)


def robust_level(
    power: Float[Array, "batch time freq"], valid: Float[Array, "batch time"] | None
) -> Float[Array, "batch time 1"]:
    """A typical magnitude that a click or a bang hardly moves: the louder frames' mean, in decibels.

    A frame far above that gets a level of its own, so that it cannot rule the network's averages either.
    """
    frame_power = jnp.mean(power, axis=2, keepdims=True) + SILENT_POWER
    log_power = jnp.log(frame_power)

    def mean(weight: Float[Array, "batch time 1"]) -> Float[Array, "batch 1 1"]:
        weight = weight if valid is None else weight * valid[..., None]
        return jnp.sum(weight * log_power, axis=1, keepdims=True) / jnp.sum(weight, axis=1, keepdims=True)

    louder = jax.nn.sigmoid(log_power - mean(jnp.ones_like(log_power)))
    return jnp.sqrt(jnp.maximum(_ROBUST_GAIN * jnp.exp(mean(louder)), frame_power / _CEILING))


def running_level(power: Float[Array, "time batch freq"], memory: Memory) -> Float[Array, "time batch 1"]:
    """A typical magnitude of the louder frames so far. Digital silence leaves it where it was."""

    def follow(level: Array, heard: Array) -> Array:
        moved = level + (heard - level) * jnp.where(heard > level, _RISE, _FALL)
        return jnp.where(heard > 1, jnp.maximum(moved, heard - _HEADROOM), level)

    # Counted from silence, so that a state of zero has heard nothing.
    heard = jnp.log(jnp.mean(power, -1, keepdims=True) + SILENT_POWER) - math.log(SILENT_POWER)
    return jnp.exp(0.5 * (memory.follow(follow, heard) + math.log(SILENT_POWER)))
