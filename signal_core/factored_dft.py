"""A real frame's DFT as two small matrix products: one step of Cooley and Tukey's method.

For a single frame, reading a whole DFT matrix from memory takes as long as a live network's step.
"""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def _factors(
    taper: Float[np.ndarray, " size"],
) -> tuple[Float[np.ndarray, "b a two_a"], Float[np.ndarray, "b two_b"]]:
    """Sample b + B a goes to bin k + A m. The first product takes a to k, and the second b to m."""
    size = len(taper)
    rows = max(count for count in range(1, math.isqrt(size // 2) + 1) if size // 2 % count == 0)
    columns = size // rows
    time = np.arange(size).reshape(rows, columns).T[..., None]
    first = taper[time] * np.exp(-2j * np.pi * time * np.arange(rows) / size)
    second = np.exp(-2j * np.pi * np.outer(np.arange(columns // 2), np.arange(columns)) / columns)
    # Each complex product as a real one, with real parts before imaginary ones.
    second = np.stack([second, 1j * second], axis=-1).reshape(columns // 2, -1)
    return np.concatenate([first.real, first.imag], -1, dtype=np.float32), np.vstack(
        [second.real, second.imag], dtype=np.float32
    )


def forward(
    frames: Float[Array, "*batch size"], taper: Float[np.ndarray, " size"]
) -> Float[Array, "*batch size"]:
    """The real parts, then the imaginary parts, of the bins below the Nyquist frequency."""
    first, second = _factors(taper)
    columns, rows, _ = first.shape
    partial = jnp.einsum("nab,bak->nbk", frames.reshape(-1, rows, columns), first)
    return jnp.einsum("mc,nck->nmk", second, partial.reshape(-1, 2 * columns, rows)).reshape(frames.shape)


def transposed(
    parts: Float[Array, "*batch size"], taper: Float[np.ndarray, " size"]
) -> Float[Array, "*batch size"]:
    """The transpose of `forward`: its inverse, but for the scale and the weight of bin 0."""
    first, second = _factors(taper)
    columns, rows, _ = first.shape
    partial = jnp.einsum("cm,nmk->nck", second.T, parts.reshape(-1, columns, rows))
    return jnp.einsum("nbk,bka->nab", partial.reshape(-1, columns, 2 * rows), first.swapaxes(1, 2)).reshape(
        parts.shape
    )
