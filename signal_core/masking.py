"""Whole-input statistics that leave padding out."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

# Far below any recording, and its square root and reciprocal are still ordinary float32 numbers.
SILENT_POWER = 1e-30


def length_mask(lengths: Int[Array, " batch"], size: int) -> Bool[Array, "batch size"]:
    """True for the first `lengths` positions of each row."""
    return jnp.arange(size) < lengths[:, None]


def zero_past(
    waveform: Inexact[Array, "batch samples"], lengths: Int[Array, " batch"] | None
) -> Inexact[Array, "batch samples"]:
    return waveform if lengths is None else jnp.where(length_mask(lengths, waveform.shape[1]), waveform, 0)


def normalise_level(
    waveform: Inexact[Array, "batch samples"], lengths: Int[Array, " batch"] | None = None
) -> tuple[Inexact[Array, "batch samples"], Float[Array, "batch 1"]]:
    """Zeroes the padding and scales each row to unit RMS. Also returns the RMS, to restore it."""
    if lengths is None:
        power = jnp.mean(jnp.abs(waveform) ** 2, axis=1, keepdims=True)
    else:
        waveform = zero_past(waveform, lengths)
        power = jnp.sum(jnp.abs(waveform) ** 2, axis=1, keepdims=True) / jnp.maximum(lengths, 1)[:, None]
    level = jnp.sqrt(power)
    return waveform / jnp.sqrt(jnp.maximum(power, SILENT_POWER)), level


def remove_mean(
    waveform: Float[Array, "batch samples"], lengths: Int[Array, " batch"] | None = None
) -> Float[Array, "batch samples"]:
    """Subtracts each row's DC offset and zeroes its padding."""
    if lengths is None:
        return waveform - jnp.mean(waveform, axis=1, keepdims=True)
    mean = jnp.sum(zero_past(waveform, lengths), axis=1, keepdims=True) / jnp.maximum(lengths, 1)[:, None]
    return zero_past(waveform - mean, lengths)


def zero_padding(
    features: Float[Array, "batch time freq channel"], valid: Float[Array, "batch time"] | None
) -> Float[Array, "batch time freq channel"]:
    """Makes padded frames look like the zeros that a convolution sees past the end."""
    return features if valid is None else features * valid[:, :, None, None].astype(features.dtype)


def mean_over_time(
    features: Float[Array, "batch time channel"], valid: Float[Array, "batch time"] | None
) -> Float[Array, "batch channel"]:
    valid = jnp.ones(features.shape[:2]) if valid is None else valid
    weights = valid / jnp.sum(valid, axis=1, keepdims=True)
    return jnp.einsum("bt,btc->bc", weights.astype(features.dtype), features)
