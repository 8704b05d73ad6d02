"""A three-tap convolution in half the multiplications: F(4, 3) of Lavin and Gray (2016)."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# Evaluates a kernel, as a polynomial, at 0, 1, -1, 2, -2 and infinity, and scales it for the way back.
_AT_SIX_POINTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
)


def three_taps(
    features: Float[Array, "*outer channel"],
    kernel: Float[Array, "channel 3 width"],
    axis: int,
    dilation: int,
) -> Float[Array, "*outer width"]:
    """The taps take the earlier, the same and the later place along `axis`, with zeros past its ends."""
    shape, size = features.shape, features.shape[axis]
    tiles = -(-size // (4 * dilation))
    ends = (dilation, (tiles + 1) * 4 * dilation - size - dilation)
    padded = jnp.pad(features, [ends if index == axis else (0, 0) for index in range(len(shape))])
    padded = padded.reshape(math.prod(shape[:axis]), tiles + 1, 4, -1)
    a, b, c, d = (padded[:, :-1, place] for place in range(4))
    e, f = padded[:, 1:, 0], padded[:, 1:, 1]

    points = [
        4 * a - 5 * c + e,
        d + e - 4 * (b + c),
        4 * (b - c) - d + e,
        2 * (d - b) - c + e,
        2 * (b - d) - c + e,
        4 * b - 5 * d + f,
    ]
    products = jnp.stack(points).reshape(6, -1, shape[-1]) @ jnp.einsum("pt,ctw->pcw", _AT_SIX_POINTS, kernel)
    p, q, r, s, t, u = products.reshape(6, len(padded), tiles, -1)

    outputs = [p + q + r + s + t, q - r + 2 * (s - t), q + r + 4 * (s + t), q - r + 8 * (s - t) + u]
    whole = jnp.stack(outputs, axis=2).reshape(*shape[:axis], -1, *shape[axis + 1 : -1], kernel.shape[-1])
    return jax.lax.slice_in_dim(whole, 0, size, axis=axis)
