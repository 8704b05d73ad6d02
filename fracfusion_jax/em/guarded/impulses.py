"""Blanks lightning, sparks and glitches, but not a transmitter's pulses."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from fracfusion_jax.em.guarded.planes import Planes, across, beside, means, planes
from fracfusion_jax.em.layers import log
from fracfusion_jax.em.transforms import power

CELL = 16  # Samples.


class Blanker(nn.Module):
    """An impulse is brief, stands alone, and does not predict its own next sample."""

    width: int

    @nn.compact
    def __call__(self, signal: Inexact[Array, "batch size"]) -> Float[Array, "batch size"]:
        """A weight for each sample, which is under 1 only where it towers over its surroundings."""
        energy = power(signal)
        one, two = (signal * earlier.conj() for earlier in beside(signal, -1, -2))
        other = one.imag if jnp.iscomplexobj(signal) else two
        cells, squares, *products = means(planes(energy, energy**2, one.real, other), CELL)
        # Digital silence counts as the block's mean power, or all that borders on it would stand out.
        level = jnp.where(cells > 0, log(cells + 1e-7), 0)
        # Means of logarithms, which an impulse hardly moves.
        wide = across(level, 49, 13, 5)
        ratios = jnp.concatenate([planes(*beside(level, -1, 0, 1)), wide[1:]]) - wide[0]
        coherence = sum(product**2 for product in products) / (cells**2 + 1e-12)
        peakiness = jnp.sqrt(squares) / (cells + 1e-9) - 1.5
        shape = planes(coherence, peakiness, wide[0] / 4, jnp.float32(jnp.iscomplexobj(signal)))
        hidden = nn.relu(Planes(self.width)(jnp.clip(ratios, -4, 9) / 2, shape))
        suspicion = jnp.exp(jnp.clip(3 * Planes(1, 0.02)(hidden)[0] - 4, -14, 8))[..., None]
        excess = nn.relu(energy.reshape(*level.shape, CELL) * jnp.exp(-wide[0])[..., None] - 4)
        return (1 / (1 + suspicion * excess)).reshape(signal.shape)
