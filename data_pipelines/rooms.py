"""Random rooms, made and applied on the device.

The reverberation goes into the clean target too, so a model learns to keep it: one that has heard only
dry speech takes a room's tail for noise, and removes parts of words with it.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from scipy.fft import next_fast_len

from data_pipelines.dice import Dice, decibels
from signal_core.fft import fft, ifft

ROOM_SHARE = 0.35
RESPONSE_SECONDS = 0.75
DECAY_SECONDS = (0.12, 1.1)  # To fall by 60 dB, in the bass.
TAIL_DB = (-16.0, 8.0)  # Over the direct sound.


def room_tail(dice: Dice, key: Array, sample_rate: int) -> Float[Array, " taps"]:
    """What follows the direct sound: decaying noise whose treble dies twice as fast. Zero if no room."""
    time = jnp.arange(round(RESPONSE_SECONDS * sample_rate)) / sample_rate
    white = jax.random.normal(key, time.shape)
    bass = (jnp.roll(white, 1) + 2 * white + jnp.roll(white, -1)) / 4
    decay = decibels(-60 * time / dice.between(*DECAY_SECONDS))
    tail = (bass + (white - bass) * decay) * decay * (time > dice.between(0.001, 0.012))
    return tail * dice.chance(ROOM_SHARE) * decibels(dice.between(*TAIL_DB)) / jnp.linalg.norm(tail)


def reverberate(
    sound: Float[Array, "batch samples"], tail: Float[Array, "batch taps"]
) -> Float[Array, "batch samples"]:
    samples = sound.shape[1]
    size = next_fast_len(samples + tail.shape[1], real=True)
    sound_spectrum, tail_spectrum = (
        fft(jnp.pad(part, ((0, 0), (0, size - part.shape[1]))).astype(jnp.complex64))
        for part in (sound, tail)
    )
    return sound + ifft(sound_spectrum * tail_spectrum).real[:, :samples] * size**0.5
