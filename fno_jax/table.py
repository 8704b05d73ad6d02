"""The printed FNO, computed on a table of inputs in place of every sample.

Its local path sees one sample at a time, and its spectral path changes no faster than the highest mode. So
each layer's value is a smooth function of just two things: that sample's amplitude, and the time. The layers
run on a grid of those two, and the samples are interpolated from it. The cost is then the same at every rate.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

# Instants in each block. A block is one cycle of the highest mode, which these give to within 1e-6.
INSTANTS = 12


def _nodes(count: int) -> Float[np.ndarray, " count"]:
    """Chebyshev's, between -1 and 1."""
    return np.cos(np.pi * (np.arange(count) + 0.5) / count)


def _interpolation(places: Float[Array, "*shape"], count: int) -> Float[Array, "*shape count"]:
    """The weight of each node in a polynomial's value at `places`."""
    terms = [jnp.ones_like(places), places]
    while len(terms) < count:
        terms.append(2 * places * terms[-1] - terms[-2])
    from_nodes = np.linalg.inv(np.polynomial.chebyshev.chebvander(_nodes(count), count - 1))
    return jnp.stack(terms[:count], -1) @ from_nodes.astype(np.float32)


class Table:
    """The grid for one batch: `blocks` stretches of time, each with INSTANTS x `amplitudes` points.

    Attributes:
      waveform, position: What the network is shown at each point. Positions are in samples.
    """

    def __init__(self, waveform: Float[Array, "batch samples"], blocks: int, amplitudes: int) -> None:
        batch, self.size = waveform.shape
        span = -(-self.size // blocks)
        self._shape = batch, blocks, INSTANTS, amplitudes
        cut = jnp.pad(waveform, ((0, 0), (0, blocks * span - self.size))).reshape(batch, blocks, span)
        low, high = cut.min(-1, keepdims=True), cut.max(-1, keepdims=True)
        middle, reach = (high + low) / 2, (high - low) / 2 + 1e-6
        inside = (np.arange(blocks * span) < self.size).reshape(blocks, span, 1)
        self._by_amplitude = _interpolation((cut - middle) / reach, amplitudes) * inside
        self._by_time = _interpolation((2 * jnp.arange(span) + 1) / span - 1, INSTANTS)
        pairs = (self._by_time[:, :, None] * self._by_time[:, None]).reshape(span, -1)
        self._gather = jnp.einsum("np,bsna->bspa", pairs, self._by_amplitude).reshape(*self._shape[:3], -1)

        self._instants = span * (np.arange(blocks)[:, None] + (_nodes(INSTANTS) + 1) / 2) - 0.5
        self.position = np.repeat(self._instants, amplitudes).astype(np.float32)
        levels = middle + reach * _nodes(amplitudes).astype(np.float32)
        self.waveform = jnp.broadcast_to(levels[:, :, None], self._shape).reshape(batch, -1)

    def _basis(self, modes: int) -> Float[np.ndarray, "two_modes instants"]:
        waves = np.exp(-2j * np.pi / self.size * np.outer(np.arange(modes), self._instants))
        return np.stack([waves.real, waves.imag], 1).reshape(2 * modes, -1).astype(np.float32)

    def to_modes(
        self, values: Float[Array, "batch points channels"], modes: int
    ) -> Float[Array, "batch two_modes channels"]:
        """The DFT of the samples that `values` stand for."""
        batch, _, channels = values.shape
        gathered = self._gather @ values.reshape(*self._shape[:2], -1, channels)
        return self._basis(modes) @ gathered.reshape(batch, -1, channels)

    def from_modes(
        self, spectrum: Float[Array, "batch two_modes channels"]
    ) -> Float[Array, "batch points channels"]:
        return jnp.repeat(self._basis(spectrum.shape[1] // 2).T @ spectrum, self._shape[-1], axis=1)

    def to_samples(self, values: Float[Array, "batch points"]) -> Float[Array, "batch samples"]:
        curves = jnp.einsum("nk,bska->bsna", self._by_time, values.reshape(self._shape))
        return jnp.sum(curves * self._by_amplitude, -1).reshape(values.shape[0], -1)[:, : self.size]
