"""Blends the unfiltered signal, the views' estimates and silence, in each bin of a short STFT."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.guarded.gains import BIN_POOL, Logits, log_snr
from fracfusion_jax.em.guarded.noise_map import NoiseMap
from fracfusion_jax.em.guarded.planes import across, along_time, beside, means, planes
from fracfusion_jax.em.noise_floor import BINS
from fracfusion_jax.em.transforms import pool, power, to_frames
from signal_core.fft import fft


def _packet(
    snr: Float[Array, "batch time bins"], share: Float[Array, "batch time 1"]
) -> tuple[Float[Array, "batch time 1"], Float[Array, "batch 1 bins"]]:
    """When a transmitter is on, and its spectrum then: the best gate and band-pass for a single packet."""
    excess = (jnp.minimum(snr, 1e4) - 1) * share
    guess = nn.relu(excess.mean(1, keepdims=True)) ** 2 + 1e-6
    activity = nn.relu(excess @ guess.swapaxes(1, 2) / guess.sum(-1, keepdims=True))
    weight = jnp.square(sum(beside(activity, -2, -1, 1, 2))) + 1e-6
    return activity, nn.relu(weight.swapaxes(1, 2) @ excess / weight.sum(1, keepdims=True))


def _in_pairs(values: Float[Array, "*outer time freq"]) -> Float[Array, "*outer half freq"]:
    return pool(values, 2, axis=-2)


class Fusion(nn.Module):
    width: int

    @nn.compact
    def __call__(
        self,
        spectra: Complex[Array, "batch time bins"],
        estimates: Complex[Array, "2 batch size"],
        noise: NoiseMap,
    ) -> tuple[Complex[Array, "batch time bins"], Float[Array, "feature batch"]]:
        """What is to be taken from `spectra`, and a summary of what was seen."""
        viewed = fft(to_frames(estimates, BINS))
        given, others = jax.lax.stop_gradient((spectra[None], viewed))
        snrs = jnp.concatenate([power(given), power(others), power(given - others)]) * noise.whitening()
        activity, shape = _packet(jax.lax.stop_gradient(snrs[0]), noise.share)

        own, *near = beside(snrs[0], 0, -1, 1, -BINS, BINS)
        fine = [(own + near[0] + near[1]) / 3, own, (near[2] + near[3]) / 2, snrs[1], snrs[2], shape]
        fine = [log_snr(each) for each in fine]
        cells = _in_pairs(means(snrs, BIN_POOL))
        bands = cells.shape[-1]
        wide = across(cells[0], 3, 2 * bands)
        coarse = [cells, wide, along_time(wide[0], 3, 13), planes(*beside(cells[0], -bands, bands))]
        moments = planes(
            *map(_in_pairs, beside(activity, -1, 0, 1)),
            jnp.divide(sum(beside(_in_pairs(activity), *range(-4, 5))), 9),
        )
        cues = means(jnp.concatenate([noise.cues, log_snr(shape).swapaxes(0, 1) / 3]), BIN_POOL)[:, :, None]
        logits, hidden = Logits(3, self.width)(
            fine,
            jnp.concatenate(coarse),
            cues,
            jnp.concatenate([log_snr(moments) / 3, _in_pairs(noise.share)[None]]),
        )
        odds = [
            jnp.exp(jnp.clip(logit, -30, 30))
            for logit in (logits[0] + 2 * fine[0] - 6, logits[1] + 1, logits[2])
        ]
        blend = (odds[0] * spectra + odds[1] * viewed[0] + odds[2] * viewed[1]) * (1 / (1 + sum(odds)))
        flat = hidden.reshape(*hidden.shape[:2], -1)
        summary = jnp.concatenate([flat.mean(-1), flat.max(-1) / 4])
        return spectra - blend, summary
