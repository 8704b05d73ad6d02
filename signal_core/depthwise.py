"""A depthwise convolution in the shape of a cross: three taps along time and three along frequency."""

import functools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from signal_core import shortcuts

Features = Float[Array, "batch time freq channel"]
Weights = Float[Array, "5 channel"]  # For the earlier, lower, same, higher and later place.


class Taps(nn.Module):
    """Three weights for each channel."""

    @nn.compact
    def __call__(self, channels: int) -> Float[Array, "3 channel"]:
        return self.param("taps", nn.initializers.normal(3**-0.5), (3, channels))


def cross(
    features: Features,
    along_time: Float[Array, "3 channel"],
    along_freq: Float[Array, "3 channel"],
    dilation: int,
) -> Features:
    """The sum of the two convolutions, with zeros past the edges. Only time is dilated."""
    (earlier, same, later), (lower, also_same, higher) = along_time, along_freq
    weights = jnp.stack([earlier, lower, same + also_same, higher, later]).astype(features.dtype)
    convolve = _with_own_gradient if shortcuts.allowed().fixed_shapes else _convolve
    return convolve(features, weights, dilation)


def _neighbours(features: Features, dilation: int) -> list[Features]:
    _, time, bands, _ = features.shape
    padded = jnp.pad(features, ((0, 0), (dilation, dilation), (1, 1), (0, 0)))
    corners = (0, 1), (dilation, 0), (dilation, 1), (dilation, 2), (2 * dilation, 1)
    return [padded[:, row : row + time, column : column + bands] for row, column in corners]


def _convolve(features: Features, weights: Weights, dilation: int) -> Features:
    views = zip(weights, _neighbours(features, dilation), strict=True)
    return functools.reduce(jnp.add, (weight * view for weight, view in views))


def _gradients(dilation: int, given: tuple[Features, Weights], slope: Features) -> tuple[Features, Weights]:
    """JAX's own would write out each of the shifted arrays twice, which is a fifth of a training step."""
    features, weights = given
    slope = jax.lax.optimization_barrier(slope)

    def total(product: Features) -> Float[Array, " channel"]:
        # Adding slices fuses with the product, and leaves an eighth as much to be written and summed.
        folded = functools.reduce(jnp.add, jnp.split(product, math.gcd(product.shape[1], 8), axis=1))
        return jnp.sum(jax.lax.optimization_barrier(folded).reshape(-1, product.shape[-1]), axis=0)

    of_weights = [total(features * view) for view in reversed(_neighbours(slope, dilation))]
    return _convolve(slope, weights[::-1], dilation), jnp.stack(of_weights)


_with_own_gradient = jax.custom_vjp(_convolve, nondiff_argnums=(2,))
_with_own_gradient.defvjp(
    lambda features, weights, dilation: (_convolve(features, weights, dilation), (features, weights)),
    _gradients,
)
