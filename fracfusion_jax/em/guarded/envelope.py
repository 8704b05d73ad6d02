"""Steadies the envelope of what is sent at one level, as FM, FSK and keyed carriers are.

Half of the noise that a filter lets through moves the amplitude, and it is the dips that break a decoder.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.guarded.planes import Planes, across, beside, means, planes
from fracfusion_jax.em.layers import log
from fracfusion_jax.em.transforms import power

CELL = 32  # Samples.
_REACH = 2.5  # Standard deviations.


class Limiter(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self,
        estimate: Complex[Array, "batch size"],
        log_noise: Float[Array, " batch"],
        passed: Float[Array, "batch frames"],
    ) -> Float[Array, "batch size"]:
        """A gain for each sample: a learned curve of its power over the carrier's.

        `log_noise` is the input's, and `passed` is what is left of it in `estimate`.
        """
        energy = power(jax.lax.stop_gradient(estimate)) + 1e-8
        moments = means(planes(energy, energy**2), CELL)
        second, fourth = jnp.unstack(across(moments, 5, 21, 127), axis=1)
        # Each sample counts by its own power, so that gaps leave the carrier's alone.
        carriers = fourth / second
        carrier, cells = carriers[-1], moments[0]
        groups = [
            planes(*beside(cells, -2, -1, 0, 1, 2)) / carrier,
            second / carriers,
            carriers[:2] / carrier,
        ]
        ratios = jnp.concatenate([*groups, (cells**2 / moments[1])[None]])
        # A ratio is worth reading to a few percent near 1.
        distance = log(ratios + 1e-3)
        snr = (log(carrier) - log_noise[:, None])[None]
        # A steady envelope varies by just as much as the noise explains.
        cells_a_frame = cells.shape[1] // passed.shape[1]
        explained = 2 * jnp.repeat(passed, cells_a_frame, -1) / carrier + 1e-6
        variation = jnp.concatenate([nn.relu(carriers / second - 1) / explained + 0.02, explained[None]])
        hidden = nn.relu(
            Planes(self.width)(
                distance / 4 + distance / (0.15 + jnp.abs(distance)),
                snr / 4,
                jnp.clip(log(variation), -8, 4) / 2,
            )
        )
        use, offset, slope, kink = Planes(4, 0.02)(nn.relu(Planes(self.width)(hidden)))[..., None]

        excess = jnp.log(energy.reshape(*cells.shape, CELL) / carrier[..., None] + 0.01)
        curve = 0.2 * offset + (slope - 0.5) * excess + (kink - 0.7) * nn.relu(-1.5 - excess)
        doubt = 0.5 * nn.relu(snr[0] - 2) + nn.relu(log(variation[1]) - 1)
        use = nn.sigmoid(3 * use - 2 - doubt[..., None])
        # No sample moves further than the noise could have moved it. At a cut, `passed` is no guide to that.
        least = functools.reduce(
            jnp.minimum, beside(explained, *(cells_a_frame * side for side in (-1, 0, 1)))
        )
        reach = _REACH * jnp.sqrt(least[..., None] / 2) * jnp.exp(-excess / 2)
        gain = jnp.clip(jnp.exp(jnp.clip(use * curve, -5, 1.5)), 1 - reach, 1 + reach)
        return gain.reshape(estimate.shape)
