"""A complex FFT that stays on its own thread.

On the CPU, XLA shares a large batch of FFTs among its pool and holds a pool thread while it waits, so two
at once (in one program, or from two Python threads) can hang a small machine. It does not share a single
row, or a batch of under 32,768 values, so the batch goes to it in such pieces.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex

UNSHARED_VALUES = 16_384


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


def phasor(cycles: Array) -> Complex[Array, "..."]:
    """exp(2 pi i cycles)."""
    angle = 2 * jnp.pi * (cycles - jnp.round(cycles))
    return jax.lax.complex(jnp.cos(angle), jnp.sin(angle))
