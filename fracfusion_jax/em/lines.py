"""Steady tones and sweeps, fitted over the whole block. This is where the coherent gain comes from."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.layers import head, log, squash
from fracfusion_jax.em.noise_floor import BINS, Floor
from fracfusion_jax.em.transforms import pool, power
from signal_core.fft import fft, phasor

ROWS = 256  # A tone is the outer product of its phase at the start of each row and its phase along a row.
PEAK_SPACING = 16  # Bins. One line a round is taken from each such stretch.
# The default on a GPU keeps ten bits, which would cap the fit at about 60 dB.
EXACT = jax.lax.Precision.HIGHEST


def _tones(
    bins: Array, offset: Array, size: int
) -> tuple[Complex[Array, "batch line row"], Complex[Array, "batch line column"]]:
    """The two factors of tones at `bins + offset`. Whole bins are multiplied in integers, to stay exact."""
    columns = size // ROWS

    def at(time: Array) -> Array:
        return phasor((bins[..., None] * time % size + offset[..., None] * time) / size)

    return at(jnp.arange(ROWS) * columns), at(jnp.arange(columns))


def _row_sums(
    signal: Complex[Array, "batch size"], tones: tuple[Array, Array]
) -> Complex[Array, "batch line row"]:
    rows = signal.reshape(len(signal), ROWS, -1)
    return jnp.einsum("blc,brc->blr", tones[1].conj(), rows, precision=EXACT) * tones[0].conj()


def _strongest_bins(scores: Float[Array, "batch size"], count: int) -> Array:
    stretches = scores.reshape(len(scores), -1, PEAK_SPACING)
    _, best = jax.lax.top_k(stretches.max(axis=-1), count)
    return best * PEAK_SPACING + jnp.argmax(jnp.take_along_axis(stretches, best[..., None], axis=1), axis=-1)


def _offset_from_grid(sums: Complex[Array, "batch line row"]) -> Float[Array, "batch line"]:
    """Where the spectrum peaks within a bin either way: a finer grid, then a parabola through its top."""
    grid = np.linspace(-1, 1, 33)
    zoom = np.exp(-2j * np.pi * np.outer(np.arange(ROWS) / ROWS, grid)).astype(np.complex64)
    height = jnp.abs(jnp.matmul(sums, zoom, precision=EXACT))
    top = jnp.clip(jnp.argmax(height, axis=-1, keepdims=True), 1, len(grid) - 2)
    left, middle, right = jnp.unstack(jnp.take_along_axis(height, top + np.arange(-1, 2), axis=-1), axis=-1)
    vertex = jnp.clip(0.5 * (right - left) / jnp.maximum(2 * middle - left - right, 1e-12), -1, 1)
    return grid[0] + (top[..., 0] + vertex) * (grid[1] - grid[0])


def _stands_alone(position: Array, height: Array, fill: Array, size: int) -> Array:
    """False for a peak that may be a side lobe of a stronger one. A later round finds it if it is real."""
    distance = (
        jnp.abs((position[:, :, None] - position[:, None] + size / 2) % size - size / 2) * fill[..., None]
    )
    lobe = height[:, None] / jnp.maximum(0.2 * distance**2, 1)
    earlier = np.tri(position.shape[1], k=-1, dtype=bool)
    return ~jnp.any(earlier & ((lobe > height[:, :, None]) | (distance < 3)), axis=-1)


class Fit(NamedTuple):
    signal: Complex[Array, "batch size"]
    belief: Float[Array, "batch line"]
    strength: Float[Array, "batch line"]  # The log of each line's energy over the noise's power.
    unsteadiness: Float[
        Array, " batch"
    ]  # The log of what the first leaves close by, over what is further off.


class Lines(nn.Module):
    """Fits the strongest peaks of a de-chirped block, and learns how far to believe each.

    A true line is far above the noise, and what is left around it once it is subtracted looks like noise.
    """

    count: int
    width: int

    @nn.compact
    def __call__(
        self,
        dechirped: Complex[Array, "batch size"],
        rate: Float[Array, " batch"],
        present: Float[Array, "batch size"],
        floor: Floor,
    ) -> Fit:
        batch, size = dechirped.shape
        signal = jax.lax.stop_gradient(dechirped) * present
        fill = present.mean(axis=1, keepdims=True)
        sweep = rate[:, None] * size
        # De-chirping spreads the noise over the sweep, after which its colour no longer says where to look.
        colour = jnp.where(jnp.abs(sweep) < 4 / BINS, jax.lax.stop_gradient(floor.on_grid(size)), 0)
        bins = _strongest_bins(power(fft(signal)) * jnp.exp(-colour), self.count)
        offset = _offset_from_grid(_row_sums(signal, _tones(bins, jnp.zeros(bins.shape), size)))
        tones = _tones(bins, offset, size)
        sums = _row_sums(signal, tones)

        track = bins[..., None] / size + sweep[..., None] * ((np.arange(ROWS) + 0.5) / ROWS - 0.5)
        nearest = jnp.round(track * BINS).astype(jnp.int32) % BINS
        noise = jnp.take_along_axis(jax.lax.stop_gradient(floor.log_power)[:, None], nearest, axis=-1)
        weight = 1 / (jnp.exp(noise) + 1e-3 * jnp.exp(noise).mean(-1, keepdims=True) + 1e-10)
        samples = present.reshape(batch, 1, ROWS, -1).sum(axis=-1)
        information = jnp.sum(weight * samples, axis=-1)
        amplitude = jnp.sum(weight * sums, axis=-1) / information
        strength = log(power(amplitude) * information)

        left = (sums - amplitude[..., None] * samples) * weight
        # The power within 2, 8, 32 and 128 bins of the line, over the noise's.
        unsteady = [
            log(jnp.sum(power(rows * pool(left, rows)), axis=-1) / information) for rows in (64, 16, 4, 1)
        ]
        whole = [
            jnp.log(fill),
            jnp.log1p(jnp.abs(sweep) * size * fill**2) / 3,
            strength.max(-1, keepdims=True),
            strength[:, -1:],
        ]
        features = jnp.stack(
            jnp.broadcast_arrays(strength - 3, *unsteady, *(strength - u - 3 for u in unsteady), *whole),
            axis=-1,
        )
        cues = jnp.take_along_axis(floor.cues, nearest[..., ROWS // 2, None], axis=1)
        hidden = nn.relu(nn.Dense(self.width)(jnp.concatenate([squash(features), cues], axis=-1)))
        hidden = nn.relu(nn.Dense(self.width)(hidden))
        prior = 3 * jnp.minimum(strength - jnp.maximum(unsteady[1], 0) - 3, 3)
        belief = nn.sigmoid(prior + 3 * head(1)(hidden)[..., 0])
        belief *= _stands_alone(bins + offset, power(amplitude), fill, size)

        starts = tones[0] * (belief * amplitude)[..., None]
        fitted = jnp.einsum("blr,blc->brc", starts, tones[1], precision=EXACT).reshape(batch, size) * present
        return Fit(fitted, belief, strength, (unsteady[1] - unsteady[3])[:, 0])
