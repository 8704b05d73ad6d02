"""Broadcasts over feature maps, written so that their gradients are fast.

The gradient of a broadcast is a sum. On a CPU, XLA sums an array of four axes 4 to 50 times slower than it
sums the rows of a matrix or multiplies it by a vector.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def at_every_frame(
    values: Float[Array, "batch freq channel"], frames: int
) -> Float[Array, " batch #time freq channel"]:
    # An exported graph has no gradient, and would pay for the product.
    if jax.export.is_symbolic_dim(frames):
        return values[:, None]
    batch = values.shape[0]
    repeated = jnp.ones((batch, frames, 1), values.dtype) @ values.reshape(batch, 1, -1)
    return repeated.reshape(batch, frames, *values.shape[1:])


def scale_places(
    features: Float[Array, "*outer channel"], factor: Float[Array, "*outer 1"]
) -> Float[Array, "*outer channel"]:
    return (features.reshape(-1, features.shape[-1]) * factor.reshape(-1, 1)).reshape(features.shape)


def unit_rms(features: Float[Array, "*outer channel"]) -> Float[Array, "*outer channel"]:
    """Flax's RMSNorm without a scale."""
    rows = features.reshape(-1, features.shape[-1]).astype(jnp.float32)
    normed = rows * jax.lax.rsqrt(jnp.mean(rows * rows, axis=1, keepdims=True) + 1e-6)
    return normed.astype(features.dtype).reshape(features.shape)
