"""A complex FFT that stays on its own thread, and a fast complex exponential.

On the CPU, XLA shares a large batch of FFTs among its pool and holds a pool thread while it waits, so two
at once (in one program, or from two Python threads) can hang a small machine. It does not share a single
row, or a batch of under 32,768 values, so the batch goes to it in such pieces.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

UNSHARED_VALUES = 16_384

# cos(2 pi x) and sin(2 pi x) / x as polynomials in x^2, fitted at Chebyshev nodes over half a turn.
_NODES = 0.5 * np.cos(np.pi * (np.arange(32) + 0.5) / 64)
_COSINE = np.polynomial.polynomial.polyfit(_NODES**2, np.cos(2 * np.pi * _NODES), 6)
_SINE = np.polynomial.polynomial.polyfit(_NODES**2, np.sin(2 * np.pi * _NODES) / _NODES, 6)


def _in_pieces(signal: Complex[Array, "*batch size"]) -> Complex[Array, "*batch size"]:
    size = signal.shape[-1]
    rows = math.gcd(signal.size // size, max(UNSHARED_VALUES // size, 1))
    return jax.lax.map(jnp.fft.fft, signal.reshape(-1, rows, size)).reshape(signal.shape)


def fft(signal: Complex[Array, "*batch size"]) -> Complex[Array, "*batch size"]:
    """The unitary DFT along the last axis. Give it the whole batch: `vmap` would join the pieces again."""
    spectrum = jax.lax.platform_dependent(signal, cpu=_in_pieces, default=jnp.fft.fft)
    return spectrum * signal.shape[-1] ** -0.5


def ifft(spectrum: Complex[Array, "*batch size"]) -> Complex[Array, "*batch size"]:
    """The inverse of `fft`."""
    return fft(spectrum.conj()).conj()


def phasor(cycles: Float[Array | np.ndarray, "*shape"]) -> Complex[Array, "*shape"]:
    """exp(2 pi i cycles), from polynomials: XLA's CPU sine and cosine work on one value at a time."""
    turn = cycles - jnp.round(cycles)

    def even(coefficients: np.ndarray) -> Array:
        return functools.reduce(lambda total, term: total * (turn * turn) + term, coefficients[::-1].tolist())

    return jax.lax.complex(even(_COSINE), turn * even(_SINE))
