"""FFTs that stay on their own thread, and a fast complex exponential.

On the CPU, XLA shares a large batch of FFTs among its pool and holds a pool thread while it waits, so two
at once (in one program, or from two Python threads) can hang a small machine. It does not share a single
row, or a batch of under 32,768 values, so the batch goes to it in such pieces.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact

from signal_core import shortcuts

UNSHARED_VALUES = 16_384

# cos(2 pi x) and sin(2 pi x) / x as polynomials in x^2, fitted at Chebyshev nodes over half a turn.
_NODES = 0.5 * np.cos(np.pi * (np.arange(32) + 0.5) / 64)
_COSINE = np.polynomial.polynomial.polyfit(_NODES**2, np.cos(2 * np.pi * _NODES), 6)
_SINE = np.polynomial.polynomial.polyfit(_NODES**2, np.sin(2 * np.pi * _NODES) / _NODES, 6)


def row_by_row(
    transform: Callable[[Array], Array], rows: Inexact[Array, "*batch given"], size: int
) -> Inexact[Array, "*batch result"]:
    """`transform`, one of NumPy's FFTs of length `size`. `vmap` would join the pieces again."""
    count, most = math.prod(rows.shape[:-1]), max(UNSHARED_VALUES // size, 1)
    if count <= most or shortcuts.allowed().one_thread:
        return transform(rows)

    def in_pieces(rows: Array) -> Array:
        flat = rows.reshape(count, -1)
        padded = jnp.pad(flat, ((0, -count % most), (0, 0)))
        results = jax.lax.map(transform, padded.reshape(-1, most, flat.shape[1]))
        return results.reshape(len(padded), -1)[:count].reshape(*rows.shape[:-1], -1)

    return jax.lax.platform_dependent(rows, cpu=in_pieces, default=transform)


def fft(signal: Complex[Array, "*batch size"]) -> Complex[Array, "*batch size"]:
    """The unitary DFT along the last axis."""
    return row_by_row(jnp.fft.fft, signal, signal.shape[-1]) * signal.shape[-1] ** -0.5


def ifft(spectrum: Complex[Array, "*batch size"]) -> Complex[Array, "*batch size"]:
    """The inverse of `fft`."""
    return fft(spectrum.conj()).conj()


def cosine_and_sine(
    cycles: Float[Array | np.ndarray, "*shape"],
) -> tuple[Float[Array, "*shape"], Float[Array, "*shape"]]:
    """Of 2 pi `cycles`, from polynomials: XLA's CPU sine and cosine work on one value at a time."""
    turn = cycles - jnp.round(cycles)

    def even(coefficients: np.ndarray) -> Array:
        return functools.reduce(lambda total, term: total * (turn * turn) + term, coefficients[::-1].tolist())

    return even(_COSINE), turn * even(_SINE)


def phasor(cycles: Float[Array | np.ndarray, "*shape"]) -> Complex[Array, "*shape"]:
    """exp(2 pi i cycles)."""
    return jax.lax.complex(*cosine_and_sine(cycles))
