"""Random changes to one example's speech and noise, made on the device.

All but the room is a change to the STFT, which costs five small matrix products.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from data_pipelines.dice import Dice, decibels
from data_pipelines.rooms import room_tail
from signal_core.stft import Framing, Spectrum, istft, project

SPEEDS = (0.8, 0.88, 0.93, 0.97, 1.0, 1.0, 1.0, 1.0, 1.04, 1.09, 1.16, 1.3)
HOP_SECONDS = 0.016
RUMBLE_BINS = 12
# Recordings of clean speech have rumble of their own below 47 Hz, which a model should not learn to keep.
BINS_BELOW_SPEECH = 2


class Sounds(NamedTuple):
    speech: Float[Array, "*batch samples"]
    noise: Float[Array, "*batch samples"]
    gate: Float[Array, "*batch samples"]  # From 0 to 1: it puts pauses in the speech.
    room_tail: Float[Array, "*batch taps"] | None = None  # For `reverberate`, which needs the whole batch.


class Augmenter:
    """Turns crops of `crop_samples` into `samples` of altered speech and noise."""

    def __init__(self, samples: int, sample_rate: int) -> None:
        hop = round(HOP_SECONDS * sample_rate)
        self.samples, self.sample_rate, self.framing = samples, sample_rate, Framing(2 * hop, hop, hop)
        self.frames = self.framing.frame_count(samples)
        self.hops = [round(hop * speed) for speed in SPEEDS]
        self.crop_samples = (self.frames + 1) * max(self.hops)
        self.hertz = np.arange(hop, dtype=np.float32) * sample_rate / (2 * hop)

    def __call__(
        self, speech: Float[Array, " crop"], noises: list[Float[Array, " crop"]], dice: Dice, key: Array
    ) -> Sounds:
        """The crops have unit power."""
        room_key, rumble_key = jax.random.split(key)
        channel = self._band_limit(dice)
        voice = self._at_a_speed(speech, dice).scaled(self._equaliser(dice, 3.0, (-1.5, 1.5)) * channel)
        # The step stands for a near talker and a far one in turn.
        voice = voice.scaled(self._step(dice, 0.15)).without_lowest(BINS_BELOW_SPEECH)
        first, second = (
            self._at_a_speed(noise, dice).scaled(self._equaliser(dice, 5.0, (-4.0, 1.5)) * self._swell(dice))
            for noise in noises
        )
        noise = jax.tree.map(
            jnp.add, first, second.scaled(dice.chance(0.55) * decibels(dice.between(-15, 0)))
        )
        noise = jax.tree.map(jnp.add, noise, self._rumble(dice, rumble_key, noise)).scaled(channel)
        both = istft(jax.tree.map(lambda *parts: jnp.stack(parts), voice, noise), self.framing, self.samples)
        return Sounds(both[0], both[1], self._pause(dice), room_tail(dice, room_key, self.sample_rate))

    @functools.cached_property
    def _analysis_matrices(self) -> Float[np.ndarray, "speed frame two_bins"]:
        framings = [
            Framing(2 * hop, hop, self.framing.bins, reference_frame=self.framing.frame) for hop in self.hops
        ]
        return np.stack(
            [np.pad(f.analysis_matrix(), ((0, 2 * max(self.hops) - f.frame), (0, 0))) for f in framings]
        )

    def _at_a_speed(self, crop: Float[Array, " crop"], dice: Dice) -> Spectrum:
        """Analysing with one frame length and synthesising with another is resampling."""
        choice = dice.between(0, len(SPEEDS)).astype(jnp.int32).clip(max=len(SPEEDS) - 1)
        starts = jnp.arange(self.frames) * jnp.asarray(self.hops)[choice]
        frames = jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(crop, start, 2 * max(self.hops)))(starts)
        return project(frames, jnp.asarray(self._analysis_matrices)[choice])

    def _equaliser(self, dice: Dice, depth_db: float, tilt_db: tuple[float, float]) -> Float[Array, " freq"]:
        """A tilt per octave about 500 Hz, and smooth ripples."""
        octaves = np.log2((self.hertz + 60) / 560)
        ripples = (
            np.cos(np.outer(np.arange(1, 9), octaves - octaves[0]) * np.pi / 7)
            / np.arange(1, 9)[:, None] ** 0.5
        )
        gain = decibels(dice.between(*tilt_db) * octaves + depth_db * dice.many(8) @ ripples)
        return jnp.where(dice.chance(0.75), gain, 1.0)

    def _band_limit(self, dice: Dice) -> Float[Array, " freq"]:
        """What resamplers, codecs, telephones and small microphones leave."""
        top = jnp.where(dice.chance(0.5), dice.between(7000, 7900), dice.between(3300, 7000))
        low_pass = jnp.clip((top - self.hertz) / dice.between(60, 400), 0, 1) ** 2
        high_pass = 1 / (1 + (dice.between(60, 300) / (self.hertz + 1)) ** 4)
        return jnp.where(dice.chance(0.15), low_pass, 1.0) * jnp.where(dice.chance(0.06), high_pass, 1.0)

    def _swell(self, dice: Dice) -> Float[Array, "time 1"]:
        """Noise that grows, fades, or starts or stops at once."""
        time = np.linspace(0, 1, self.frames)
        slow = dice.chance(0.3) * 4 * dice.many(6) @ np.cos(np.pi * np.outer(np.arange(1, 7), time))
        return decibels(slow)[:, None] * self._step(dice, 0.08)

    def _step(self, dice: Dice, probability: float) -> Float[Array, "time 1"]:
        """A sudden change of level, by up to 20 dB."""
        later = np.linspace(0, 1, self.frames)[:, None] > dice.between(0, 1)
        return decibels(dice.chance(probability) * dice.between(-20, 20) * (later - 0.5))

    def _rumble(self, dice: Dice, key: Array, noise: Spectrum) -> Spectrum:
        shape = 1 / (
            1
            + (self.hertz[:RUMBLE_BINS] / jnp.exp(dice.between(np.log(12), np.log(120))))
            ** dice.between(2, 5)
        )
        size = (
            dice.chance(0.35) * decibels(dice.between(-8, 14)) * jnp.sqrt(jnp.sum(noise.power) / self.frames)
        )
        rumble = jax.random.normal(key, (2, self.frames, RUMBLE_BINS)) * shape / jnp.linalg.norm(shape) * size
        return Spectrum(*jnp.pad(rumble, ((0, 0), (0, 0), (0, self.framing.bins - RUMBLE_BINS))))

    def _pause(self, dice: Dice) -> Float[Array, " samples"]:
        """Half the examples have one; it may hang over either end."""
        centre, half = dice.between(-0.1, 1.1), dice.between(0.05, 0.3)
        gate = jnp.clip(
            (jnp.abs(jnp.arange(self.samples) / self.samples - centre) - half) * self.frames / 3, 0, 1
        )
        return jnp.where(dice.chance(0.5), gate, 1.0)
