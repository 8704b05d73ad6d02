"""Rooms, measured and synthetic, applied on the device.

Unless the recipe dries it, the reverberation goes into the clean target too, so a model learns to keep it:
one that has heard only dry speech takes a room's tail for noise, and removes parts of words with it.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int16
from scipy.fft import next_fast_len

from data_pipelines.corpora.cache import AudioCache
from data_pipelines.speech.randomness import Uniforms, decibels
from data_pipelines.speech.recipe import Recipe

RESPONSE_SECONDS = 0.75
# What a measured response holds this soon after its peak is the direct sound.
_DIRECT_SECONDS = 0.0025


def measured_tails(responses: AudioCache, sample_rate: int) -> Int16[np.ndarray, "room taps"]:
    """What follows the direct sound in each of `responses`."""
    tails = np.zeros((len(responses.names), round(RESPONSE_SECONDS * sample_rate)), np.int16)
    for tail, start, length in zip(tails, responses.starts, responses.lengths, strict=True):
        response = responses.samples[start : start + length]
        after_peak = response[np.abs(response).argmax() :][: len(tail)]
        tail[: len(after_peak)] = after_peak
    tails[:, : round(_DIRECT_SECONDS * sample_rate)] = 0
    return tails


def room_response(
    recipe: Recipe,
    random: Uniforms,
    key: Array,
    measured: Int16[Array, " taps"],
    sample_rate: int,
) -> Float[Array, " taps"]:
    """A response of unit energy: the direct sound, then a tail.

    That is `measured`, or where this is all zero, decaying noise whose treble dies twice as fast.
    """
    time = jnp.arange(len(measured)) / sample_rate
    white = jax.random.normal(key, time.shape)
    bass = (jnp.roll(white, 1) + 2 * white + jnp.roll(white, -1)) / 4
    decay = decibels(-60 * time / random.between(*recipe.room_decay_seconds))
    tail = (bass + (white - bass) * decay) * decay * (time > random.between(0.001, 0.012))
    tail = jnp.where(measured.any(), measured, tail)
    size = decibels(random.between(*recipe.room_tail_db))
    return ((time == 0) + tail * size / jnp.linalg.norm(tail)) * jax.lax.rsqrt(1 + size**2)


def reverberate(sound: Float[Array, " samples"], response: Float[Array, " taps"]) -> Float[Array, " samples"]:
    size = next_fast_len(len(sound) + len(response), real=True)
    return jnp.fft.irfft(jnp.fft.rfft(sound, size) * jnp.fft.rfft(response, size), size)[: len(sound)]


def heard_and_wanted(
    sound: Float[Array, " samples"], response: Float[Array, " taps"], drying_seconds: float, sample_rate: int
) -> tuple[Float[Array, " samples"], Float[Array, " samples"]]:
    """`sound` in the room, and as the target has it: just as loud, but with the room's tail dried."""
    heard = reverberate(sound, response)
    if not drying_seconds:
        return heard, heard
    early = response[: round(drying_seconds * sample_rate)]
    dried = reverberate(sound, early * decibels(-60 * jnp.arange(len(early)) / len(early)))
    return heard, dried * jnp.sqrt(jnp.sum(heard**2) / (jnp.sum(dried**2) + 1e-20))
