"""The 1D spectral convolution: the second term of equation 1 (Mirpuri, section III-A)."""

import math
from collections.abc import Callable
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fno_jax.table import Table
from signal_core.errors import InputError

Transform = Literal["dft", "fft"]


def fourier_basis(modes: int, size: int) -> Float[Array, "modes 2 size"]:
    """The real and imaginary parts of exp(-2 pi i k n / size) for the lowest `modes` values of k."""
    # Products of a coarse and a fine table: much cheaper than a sine for each entry, and as exact.
    stride = math.isqrt(size)
    coarse, fine = (
        np.exp(-2j * np.pi / size * np.outer(np.arange(modes), steps)).astype(np.complex64)
        for steps in (np.arange(0, size, stride), np.arange(stride))
    )
    from_real, from_imag = (
        jnp.asarray(np.stack([part.real, part.imag], axis=1))[..., None] for part in (coarse, 1j * coarse)
    )
    basis = from_real * fine.real[:, None, None] + from_imag * fine.imag[:, None, None]
    return basis.reshape(modes, 2, -1)[..., :size]


def mix_modes(
    spectrum: Float[Array, "batch modes 2 channels"], weights: Float[Array, "modes channels 2 features"]
) -> Float[Array, "batch modes 2 features"]:
    """R_k (F v)(k): a complex matrix product for each mode, in real numbers."""
    batch, modes, _, channels = spectrum.shape
    # As plain matrices, so that the large weights are read where they lie.
    rows = spectrum.swapaxes(0, 1).reshape(modes, 2 * batch, channels)
    products = (rows @ weights.reshape(modes, channels, -1)).reshape(modes, batch, 2, 2, -1)
    real = products[:, :, 0, 0] - products[:, :, 1, 1]
    imaginary = products[:, :, 0, 1] + products[:, :, 1, 0]
    return jnp.stack([real, imaginary], axis=2).swapaxes(0, 1)


def _ready_for_the_inverse(
    spectrum: Float[Array, "batch two_modes channels"],
    weights: Float[Array, "modes channels 2 features"],
    size: int,
) -> Float[Array, "batch two_modes features"]:
    """`mix_modes`, scaled so that the transpose of the DFT inverts it."""
    batch, modes = spectrum.shape[0], len(weights)
    # Every mode stands for its negative twin too, except at zero and at the Nyquist frequency.
    twins = np.where(2 * np.arange(modes) % size == 0, 1, 2)
    scaled = spectrum.reshape(batch, modes, 2, -1) * jnp.asarray(twins / size, spectrum.dtype)[:, None, None]
    return mix_modes(scaled, weights).reshape(batch, 2 * modes, -1)


def convolve_by_dft(
    signal: Float[Array, "batch samples channels"], weights: Float[Array, "modes channels 2 features"]
) -> Float[Array, "batch samples features"]:
    """Computes only the modes that are kept, as two matrix products."""
    batch, size, _ = signal.shape
    modes = len(weights)
    basis = fourier_basis(modes, size).astype(signal.dtype).reshape(2 * modes, size)
    # With a batch axis on the small operand, the large one is never transposed.
    basis = jnp.broadcast_to(basis, (batch, *basis.shape))
    mixed = _ready_for_the_inverse(jnp.einsum("bkn,bnc->bkc", basis, signal), weights, size)
    return jnp.einsum("bkn,bkf->bnf", basis, mixed)


def convolve_by_fft(
    signal: Float[Array, "batch samples channels"], weights: Float[Array, "modes channels 2 features"]
) -> Float[Array, "batch samples features"]:
    """Computes every mode and drops most of them, as the paper does."""
    spectrum = jnp.fft.rfft(signal.astype(jnp.float32), axis=1)[:, : len(weights)]
    mixed = mix_modes(jnp.stack([spectrum.real, spectrum.imag], axis=2), weights)
    return jnp.fft.irfft(mixed[:, :, 0] + 1j * mixed[:, :, 1], signal.shape[1], axis=1).astype(signal.dtype)


TRANSFORMS: dict[Transform, Callable[..., Array]] = {"dft": convolve_by_dft, "fft": convolve_by_fft}


class SpectralConvolution(nn.Module):
    """F^-1 (R . F v), with R kept for the lowest `modes` Fourier modes, zero included.

    Mode k is k cycles over the whole input, however finely that is sampled. An input too short to hold
    every mode uses those that it has. Both transforms give the same result. With a `table`, the signal
    holds its points, and neither is used.
    """

    features: int
    modes: int
    transform: Transform = "dft"
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, signal: Float[Array, "batch samples channels"], table: Table | None = None
    ) -> Float[Array, "batch samples features"]:
        if self.transform not in TRANSFORMS:
            raise InputError(f"unknown transform {self.transform!r}; expected one of {', '.join(TRANSFORMS)}")
        size, channels = table.size if table else signal.shape[1], signal.shape[2]
        # Real and imaginary parts are stored apart: complex parameters diverge under AdamW.
        weights = self.param(
            "weights",
            nn.initializers.normal(0.03 * channels**-0.5),
            (self.modes, channels, 2, self.features),
        )[: size // 2 + 1].astype(self.dtype)
        if table:
            spectrum = table.to_modes(signal, len(weights))
            return table.from_modes(_ready_for_the_inverse(spectrum, weights, size)).astype(self.dtype)
        return TRANSFORMS[self.transform](signal.astype(self.dtype), weights)
