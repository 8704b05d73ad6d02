"""Estimates of the signal in fractional Fourier views: of the whole block, and of frames."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from fracfusion_jax.em.guarded.gains import BIN_POOL, Logits, log_snr
from fracfusion_jax.em.guarded.noise_map import NoiseMap
from fracfusion_jax.em.guarded.planes import across, along_time, beside, means, planes, repeated
from fracfusion_jax.em.noise_floor import BINS
from fracfusion_jax.em.transforms import chirp, from_frames, power, to_frames
from signal_core.fft import fft, ifft


class Viewed(NamedTuple):
    estimate: Complex[Array, "batch size"]
    snr: Float[Array, "batch time bands"]
    passed: Float[Array, "batch time"]  # About the power of the noise that the estimate still holds.


class View(nn.Module):
    """De-chirps each frame at its own rate, filters its spectrum, and chirps it back."""

    frame: int
    width: int

    @nn.compact
    def __call__(
        self, signal: Complex[Array, "batch size"], rates: Float[Array, "batch time"], noise: NoiseMap
    ) -> Viewed:
        sweep, frames = chirp(rates, self.frame), rates.shape[1]
        spectrum = fft(to_frames(signal, self.frame) * sweep.conj())
        # De-chirping spreads the noise over the sweep, after which its colour no longer says where it is.
        swept = jnp.abs(rates[..., None]) * self.frame * BINS
        floor = noise.spectrum[:, None]
        floor = floor + swept / (swept + 8) * nn.relu(floor.mean(-1, keepdims=True) - floor)
        whitening = 1 / (floor * noise.level_of(frames))
        snr = power(jax.lax.stop_gradient(spectrum)) * repeated(whitening, self.frame // BINS)

        cells = means(snr, BIN_POOL)
        if frames == 1:
            snr, *near = beside(snr, 0, -1, 1, -2, 2, -3, 3)
            fine = [(snr + near[0] + near[1]) / 3, snr, sum(near[1:], near[0]) / 6]
            coarse = [across(cells, 3, 9, 31, 121), planes(*beside(cells, -1, 0, 1))]
        else:
            steady = snr.mean(1, keepdims=True)
            snr, *near = beside(snr, 0, -1, 1, -self.frame, self.frame)
            fine = [(snr + near[0] + near[1]) / 3, snr, (near[2] + near[3]) / 2, steady]
            bands = cells.shape[-1]
            coarse = [
                across(cells, 3, 11),
                along_time(cells, 5, 2 * frames),
                planes(*beside(cells, -bands, -1, 0, 1, bands)),
            ]
        coarse.append(jnp.sqrt(means(jnp.minimum(snr, 1e7) ** 2, BIN_POOL) / 2 + 1e-6)[None])
        fine = [log_snr(each) for each in fine]
        cues = jnp.repeat(noise.cues, cells.shape[-1] // BINS, -1)
        (logit,), _ = Logits(1, self.width)(
            fine,
            jnp.concatenate(coarse),
            cues[:, :, None],
            planes(jnp.log1p(swept) / 3, noise.share_of(frames)),
        )
        gain = nn.sigmoid(logit + 2 * fine[0] - 4)
        passed = jax.lax.stop_gradient(jnp.mean(means(gain, self.frame // BINS) / whitening, axis=-1))
        return Viewed(from_frames(ifft(spectrum * gain) * sweep), cells, passed)


def frame_rates(
    spectra: Complex[Array, "batch time bins"], whitening: Float[Array, "batch time bins"], frame: int
) -> Float[Array, "batch frames"]:
    """The chirp rate in each frame, or 0. A sweep times its own past is a tone (Peleg and Porat 1991).

    That product squares the noise too, so most of the noise is first masked out of the short `spectra`.
    """
    steps = [time + side for time in (-BINS, 0, BINS) for side in (-1, 0, 1)]
    near = jnp.minimum(sum(beside(power(spectra) * whitening, *steps)) / len(steps), 1e7)
    rough = from_frames(ifft(spectra * (jnp.sqrt(whitening) * near**2 / (near**2 + 9))))
    (later,) = beside(rough, frame // 2)
    product = (later * rough.conj()).reshape(len(rough), -1, frame // 2)
    heights = jnp.sqrt(power(fft(jnp.pad(product, ((0, 0), (0, 0), (0, frame // 2))))))
    # The top's neighbours are read by weighted sums, which cost less than a search for it.
    top = heights.max(-1, keepdims=True)
    weight = nn.relu(heights - 0.7 * top)
    turn = np.exp(2j * np.pi * np.arange(frame) / frame)
    total, cosine, sine = jnp.unstack(
        weight @ np.stack([abs(turn), turn.real, turn.imag], -1).astype(np.float32), axis=-1
    )
    alone = cosine**2 + sine**2 > (1 - (2 * np.pi * 4 / frame) ** 2) * total**2
    clear = alone & (top[..., 0] > 1.5 * heights[..., 0])
    return jnp.where(clear, jnp.arctan2(sine, cosine) / (np.pi * frame), 0)
