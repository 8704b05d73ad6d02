"""Whole-input statistics that leave padding out."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

# Far below any recording, and its square root and reciprocal are still ordinary float32 numbers.
SILENT_POWER = 1e-30


def length_mask(lengths: Int[Array, " batch"], size: int) -> Bool[Array, "batch size"]:
    """True for the first `lengths` positions of each row."""
    return jnp.arange(size) < lengths[:, None]


def normalise_level(
    waveform: Inexact[Array, "batch samples"], lengths: Int[Array, " batch"] | None = None
) -> tuple[Inexact[Array, "batch samples"], Float[Array, "batch 1"]]:
    """Zeroes the padding and scales each row to unit RMS. Also returns the RMS, to restore it."""
    if lengths is None:
        power = jnp.mean(jnp.abs(waveform) ** 2, axis=1, keepdims=True)
    else:
        waveform = jnp.where(length_mask(lengths, waveform.shape[1]), waveform, 0)
        power = jnp.sum(jnp.abs(waveform) ** 2, axis=1, keepdims=True) / jnp.maximum(lengths, 1)[:, None]
    level = jnp.sqrt(power)
    return waveform / jnp.sqrt(jnp.maximum(power, SILENT_POWER)), level
