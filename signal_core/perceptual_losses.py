"""Differentiable losses modelled on PESQ and STOI. They guide training and are never reported as such.

Both take power spectra of 32 ms frames with a 16 ms hop, from 0 to 8 kHz.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

BIN_HZ = 31.25
BINS = 256
BARK_BANDS = 49


def _bark(hertz: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Zwicker and Terhardt (1980)."""
    return 13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)


def _bark_bands() -> tuple[
    Float[np.ndarray, "bins band"], Float[np.ndarray, " band"], Float[np.ndarray, " band"]
]:
    """A matrix from bin power to power per Bark, each band's width, and its threshold of hearing."""
    bin_edges = _bark((np.arange(BINS + 1) - 0.5).clip(0) * BIN_HZ)
    edges = np.linspace(bin_edges[1], bin_edges[-1], BARK_BANDS + 1)
    overlap = (
        np.minimum(bin_edges[1:, None], edges[1:]) - np.maximum(bin_edges[:-1, None], edges[:-1])
    ).clip(0)
    widths = np.diff(edges)
    kilohertz = np.arange(BINS) @ overlap / widths * BIN_HZ / 1000
    # Terhardt (1979), in dB SPL.
    threshold_db = 3.64 * kilohertz**-0.8 - 6.5 * np.exp(-0.6 * (kilohertz - 3.3) ** 2) + 1e-3 * kilohertz**4
    to_density = overlap / np.diff(bin_edges)[:, None] / widths
    return (
        to_density.astype(np.float32),
        widths.astype(np.float32),
        (10 ** (threshold_db / 10)).astype(np.float32),
    )


def _windows(frames: Float[Array, "batch time ..."], half: int) -> Float[Array, "batch window frames ..."]:
    """Half-overlapping runs of `2 * half` frames."""
    count = max(-(-frames.shape[1] // half), 2)
    padding = [(0, 0), (0, count * half - frames.shape[1])] + [(0, 0)] * (frames.ndim - 2)
    halves = jnp.pad(frames, padding).reshape(frames.shape[0], count, half, *frames.shape[2:])
    return jnp.concatenate([halves[:, :-1], halves[:, 1:]], axis=2)


def disturbance_loss(
    estimate: Float[Array, "batch time bins"], clean: Float[Array, "batch time bins"]
) -> Float[Array, " batch"]:
    """Audible difference in loudness, with added sound costing more than lost sound, after ITU-T P.862.

    It has that standard's stages and weights on our own Bark bands, and no time alignment. Unlike the
    standard it does not forgive a fixed filter, which a denoiser could learn to exploit.
    """
    to_density, widths, threshold = _bark_bands()
    hertz = np.arange(BINS) * BIN_HZ
    speech_band = ((hertz >= 350) & (hertz <= 3250)).astype(np.float32)
    to_density = to_density * (hertz**4 / (hertz**4 + 100.0**4)).astype(np.float32)[:, None]
    # The speech band is heard at about 74 dB SPL.
    level = (jnp.mean(clean @ speech_band, axis=1) + 1e-3)[:, None, None] / 2.7e7
    heard, reference = estimate @ to_density / level, clean @ to_density / level
    # Slow changes of gain are largely forgiven.
    frame_power = jnp.sum(reference, -1, keepdims=True)
    ratio = jnp.clip((frame_power + 5e3) / (jnp.sum(heard, -1, keepdims=True) + 5e3), 3e-4, 5.0)
    earlier = jnp.concatenate([ratio[:, :1], ratio[:, :-1]], axis=1)
    heard = heard * (0.8 * ratio + 0.2 * earlier)

    def loudness(density: Float[Array, "batch time band"]) -> Float[Array, "batch time band"]:
        return (
            0.1866 * (2 * threshold) ** 0.23 * jnp.maximum((0.5 + 0.5 * density / threshold) ** 0.23 - 1, 0)
        )

    loud, loud_reference = loudness(heard), loudness(reference)
    audible = (
        jnp.maximum(jnp.abs(loud - loud_reference) - 0.25 * jnp.minimum(loud, loud_reference), 0) * widths
    )
    asymmetry = ((heard + 50) / (reference + 50)) ** 1.2
    # The standard's step at 3 is a ramp here, to have a gradient.
    asymmetry = jnp.minimum(asymmetry, 12) * jnp.clip(asymmetry - 2.5, 0, 1)
    emphasis = ((frame_power[..., 0] + 1e5) / 1e7) ** -0.04
    symmetric = jnp.sqrt(jnp.sum(audible**2, -1) * widths.sum() + 1e-8)
    added = jnp.sum(audible * asymmetry, -1)

    def over_time(per_frame: Float[Array, "batch time"]) -> Float[Array, " batch"]:
        syllables = (jnp.mean(_windows(jnp.minimum(per_frame * emphasis, 45), 10) ** 6, axis=2) + 1e-8) ** (
            1 / 6
        )
        return jnp.sqrt(jnp.mean(syllables**2, axis=1))

    return 0.1 * over_time(symmetric) + 0.0309 * over_time(added)


def envelope_loss(
    estimate: Float[Array, "batch time bins"], clean: Float[Array, "batch time bins"]
) -> Float[Array, " batch"]:
    """One minus the correlation of third-octave envelopes over 384 ms of speech, after Taal et al. (2011)."""
    edges = np.round(150 * 2 ** ((np.arange(16) - 0.5) / 3) / BIN_HZ)
    index = np.arange(BINS)[:, None]
    bands = ((index >= edges[:-1]) & (index < edges[1:])).astype(np.float32)
    frame_power = jnp.sum(clean, -1, keepdims=True)
    speaking = _windows(
        (frame_power > 1e-4 * jnp.max(frame_power, axis=1, keepdims=True)).astype(clean.dtype), 12
    )
    counts = jnp.sum(speaking, axis=2, keepdims=True)

    def standardised(power: Float[Array, "batch time bins"]) -> Float[Array, "batch window frames band"]:
        envelope = _windows(jnp.sqrt(power @ bands + 1e-8), 12) * speaking
        centred = (envelope - jnp.sum(envelope, axis=2, keepdims=True) / jnp.maximum(counts, 1)) * speaking
        return centred / jnp.sqrt(jnp.sum(centred**2, axis=2, keepdims=True) + 1e-4)

    distance = 0.5 * jnp.sum((standardised(estimate) - standardised(clean)) ** 2, axis=2, keepdims=True)
    return jnp.sum(jnp.mean(distance, -1, keepdims=True) * counts, (1, 2, 3)) / (
        jnp.sum(counts, (1, 2, 3)) + 1
    )
