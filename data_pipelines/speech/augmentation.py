"""Random changes to one example's talkers and noise, made on the device.

All but the rooms and the bang is a change to the STFT, which costs a few small matrix products.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int16

from data_pipelines.rows import for_each_present
from data_pipelines.speech.randomness import Uniforms, decibels
from data_pipelines.speech.recipe import Recipe
from data_pipelines.speech.rooms import heard_and_wanted, room_response
from data_pipelines.speech.talkers import TALKERS, arrange
from signal_core.bands import RUMBLE_BINS
from signal_core.fft import phasor
from signal_core.stft import Framing, Spectrum, analyse, istft, slide

HOP_SECONDS = 0.016
SPEECH_RATE = 16000  # Above it, examples have a top band to vary.
_NOISE_RUMBLE_BINS = 12
# A crop that falls in a pause is not turned up until its background stands in for the signal.
QUIETEST_CROP = 0.03
_UNIFORMS_A_SOUND = 30
# More than one example ever takes.
UNIFORMS = 96 + (TALKERS + 2) * _UNIFORMS_A_SOUND


class Sounds(NamedTuple):
    """The host has unit power while speaking, and `events` are at their level beside that."""

    speech: Float[Array, "*batch samples"]  # Every talker.
    target: Float[Array, "*batch samples"]  # The same, unless rooms are dried.
    host: Float[Array, "*batch samples"]  # With no pauses, for the SNR to refer to.
    noise: Float[Array, "*batch samples"]
    events: Float[Array, "*batch samples"]  # An interruption and a bang.
    extra_snr_db: Float[Array, "*batch"]


def _at_unit_power(sound: Float[Array, " samples"], least: float) -> Float[Array, " samples"]:
    return sound * jax.lax.rsqrt(jnp.maximum(jnp.mean(sound**2), least))


class Augmenter:
    """Turns crops of `crop_samples` into `samples` of altered talkers and noise."""

    def __init__(self, recipe: Recipe, samples: int, sample_rate: int) -> None:
        hop = round(HOP_SECONDS * sample_rate)
        self.recipe, self.samples, self.sample_rate = recipe, samples, sample_rate
        self.seconds = samples / sample_rate
        self.framing = Framing(2 * hop, hop, hop)
        self.frames = self.framing.frame_count(samples)
        self.hops = [round(hop * speed) for speed in recipe.speeds]
        self.crop_samples = (self.frames + 1) * max(self.hops)
        self.hertz = np.arange(hop, dtype=np.float32) * sample_rate / (2 * hop)

    def __call__(
        self,
        crops: Float[Array, "talker crop"],
        noise_crops: Float[Array, "2 crop"],
        drawn: Mapping[str, Array],
        random: Uniforms,
    ) -> Sounds:
        """The crops have about unit power."""
        recipe, time = self.recipe, jnp.arange(self.samples) / self.sample_rate
        rumble_key, bang_key, *room_keys = jax.random.split(jax.random.key(drawn["key"]), 2 + TALKERS)
        channel = self._band_limit(random)
        gains, interruption, quietest_db = arrange(recipe, random, drawn["present"], time, self.seconds)
        dry, heard, wanted = for_each_present(
            functools.partial(self._talker, channel),
            drawn["present"],
            crops,
            gains,
            drawn["rooms"],
            np.arange(TALKERS) == 0,
            random.rows(TALKERS, _UNIFORMS_A_SOUND),
            jnp.stack(room_keys),
        )
        second_gain = random.chance(recipe.second_noise_share) * decibels(random.between(-15, 0))
        first, second = for_each_present(
            functools.partial(self._noise, channel, rumble_key),
            jnp.array([True, (second_gain > 0) | interruption.any()]),
            noise_crops,
            np.array([recipe.rumble_share, 0.0]),
            random.rows(2, _UNIFORMS_A_SOUND),
        )
        noise = _at_unit_power(first + second_gain * second, QUIETEST_CROP**3)
        if self.sample_rate > SPEECH_RATE:
            noise = _at_unit_power(noise + self._hiss_and_whistle(random, bang_key, channel), QUIETEST_CROP)
        events = _at_unit_power(second, QUIETEST_CROP**3) * interruption + self._bang(random, bang_key, time)
        # The noise follows a quiet guest part of the way down, or nothing of them could be heard.
        extra_snr_db = -quietest_db * random.between(0.6, 1.0)
        extra_snr_db += recipe.expressive_snr_db * jnp.any(drawn["present"] & drawn["expressive"])
        return Sounds(heard.sum(axis=0), wanted.sum(axis=0), dry[0], noise, events, extra_snr_db)

    def _talker(
        self,
        channel: Float[Array, " freq"],
        crop: Float[Array, " crop"],
        gain: Float[Array, " samples"],
        measured_room: Int16[Array, " taps"],
        is_host: Bool[Array, ""],
        uniforms: Float[Array, " uniforms"],
        key: Array,
    ) -> tuple[Float[Array, " samples"], Float[Array, " samples"], Float[Array, " samples"]]:
        """The voice at unit power; as it is heard, at `gain` and perhaps in a room; and as it is wanted."""
        recipe, random = self.recipe, Uniforms(uniforms)
        telephone = random.chance(
            jnp.where(is_host, recipe.telephone_host_share, recipe.telephone_guest_share)
        )
        band = self._low_pass(random, random.between(3200, 3900)) * self._high_pass(random.between(180, 420))
        colour = self._equaliser(random, 3.0, (-1.5, 1.5)) * jnp.where(telephone, band, 1.0) * channel
        colour *= self._narrowed(random, recipe.narrow_talker_share, at_8_khz=0.7)
        voice = self._at_a_speed(crop, random).scaled(colour * self._step(random, recipe.level_step_share))
        # Recordings of clean speech have rumble of their own, which a model should not learn to keep.
        dry = _at_unit_power(self._waveform(voice.without_lowest(RUMBLE_BINS)), QUIETEST_CROP)

        def in_a_room(sound: Float[Array, " samples"]) -> tuple[Array, Array]:
            response = room_response(recipe, random, key, measured_room, self.sample_rate)
            return heard_and_wanted(sound, response, recipe.drying_seconds, self.sample_rate)

        indoors = random.chance(jnp.where(is_host, recipe.room_host_share, recipe.room_guest_share))
        heard, wanted = jax.lax.cond(indoors, in_a_room, lambda sound: (sound, sound), dry * gain)
        return dry, heard, wanted

    def _noise(
        self,
        channel: Float[Array, " freq"],
        key: Array,
        crop: Float[Array, " crop"],
        rumble_share: Float[Array, ""],
        uniforms: Float[Array, " uniforms"],
    ) -> Float[Array, " samples"]:
        random = Uniforms(uniforms)
        noise = self._at_a_speed(crop, random).scaled(
            self._equaliser(random, 5.0, (-4.0, 1.5)) * self._swell(random)
        )
        noise = jax.tree.map(jnp.add, noise, self._rumble(random, key, noise, rumble_share))
        return self._waveform(noise.scaled(channel))

    def _waveform(self, spectrum: Spectrum) -> Float[Array, " samples"]:
        return istft(Spectrum(spectrum.real[None], spectrum.imag[None]), self.framing, self.samples)[0]

    def _at_a_speed(self, crop: Float[Array, " crop"], random: Uniforms) -> Spectrum:
        """Analysing with one frame length and synthesising with another is resampling."""
        choice = random.between(0, len(self.hops)).astype(jnp.int32).clip(max=len(self.hops) - 1)
        if self.sample_rate > SPEECH_RATE:  # The matrix below grows as the square of the rate.
            return jax.lax.switch(choice, [functools.partial(self._with_hop, hop) for hop in self.hops], crop)
        hop = jnp.asarray(self.hops)[choice]
        starts, time = jnp.arange(self.frames) * hop, jnp.arange(2 * max(self.hops))
        frames = jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(crop, start, len(time)))(starts)
        # A constant matrix for each speed would be slow to compile.
        taper = phasor(time / (4 * hop)).imag * (time < 2 * hop) * self.framing.hop / hop
        bins = np.arange(self.framing.bins)
        matrix = taper[:, None] * phasor(-(time[:, None] * bins / (2 * hop))) * (bins <= hop)
        return Spectrum(frames @ matrix.real, frames @ matrix.imag)

    def _with_hop(self, hop: int, crop: Float[Array, " crop"]) -> Spectrum:
        framing = Framing(2 * hop, hop, self.framing.bins, reference_frame=self.framing.frame)
        return analyse(slide(crop[None, : (self.frames + 1) * hop], 2 * hop, hop, 0, self.frames)[0], framing)

    def _equaliser(
        self, random: Uniforms, depth_db: float, tilt_db: tuple[float, float]
    ) -> Float[Array, " freq"]:
        """A tilt per octave about 500 Hz, and smooth ripples."""
        octaves = np.log2((self.hertz + 60) / 560)
        ripples = (
            np.cos(np.outer(np.arange(1, 9), octaves - octaves[0]) * np.pi / 7)
            / np.arange(1, 9)[:, None] ** 0.5
        )
        gain = decibels(random.between(*tilt_db) * octaves + depth_db * random.many(8) @ ripples)
        return jnp.where(random.chance(self.recipe.equaliser_share), gain, 1.0)

    def _band_limit(self, random: Uniforms) -> Float[Array, " freq"]:
        """What resamplers, codecs, telephones and small microphones leave."""
        top = jnp.where(random.chance(0.5), random.between(7000, 7900), random.between(3300, 7000))
        low_pass = jnp.where(random.chance(self.recipe.low_pass_share), self._low_pass(random, top), 1.0)
        low_pass *= self._narrowed(random, self.recipe.narrow_share, at_8_khz=0.3)
        high_pass = self._high_pass(random.between(60, 300))
        return low_pass * jnp.where(random.chance(self.recipe.high_pass_share), high_pass, 1.0)

    def _narrowed(self, random: Uniforms, share: float, at_8_khz: float) -> Float[Array, " freq"] | float:
        """In that `share` of cases, cuts off the top band: `at_8_khz` of the time, nearly all of it."""
        if self.sample_rate <= SPEECH_RATE:
            return 1.0
        top = jnp.where(random.chance(at_8_khz), random.between(7300, 8200), random.between(8200, 22000))
        return jnp.where(random.chance(share), self._low_pass(random, top), 1.0)

    def _low_pass(self, random: Uniforms, top: Float[Array, ""]) -> Float[Array, " freq"]:
        return jnp.clip((top - self.hertz) / random.between(60, 400), 0, 1) ** 2

    def _high_pass(self, corner: Float[Array, ""]) -> Float[Array, " freq"]:
        return 1 / (1 + (corner / (self.hertz + 1)) ** 4)

    def _swell(self, random: Uniforms) -> Float[Array, "time 1"]:
        """Noise that grows, fades, or starts or stops at once."""
        waves = np.cos(np.pi * np.outer(np.arange(1, 7), np.linspace(0, 1, self.frames)))
        slow = random.chance(self.recipe.swell_share) * 4 * random.many(6) @ waves
        return decibels(slow)[:, None] * self._step(random, self.recipe.noise_step_share)

    def _step(self, random: Uniforms, probability: float) -> Float[Array, "time 1"]:
        """A sudden change of level, by up to 20 dB."""
        later = np.linspace(0, 1, self.frames)[:, None] > random.between(0, 1)
        return decibels(random.chance(probability) * random.between(-20, 20) * (later - 0.5))

    def _rumble(self, random: Uniforms, key: Array, noise: Spectrum, share: Float[Array, ""]) -> Spectrum:
        corner = jnp.exp(random.between(np.log(12), np.log(120)))
        shape = 1 / (1 + (self.hertz[:_NOISE_RUMBLE_BINS] / corner) ** random.between(2, 5))
        size = random.chance(share) * decibels(random.between(-8, 14))
        size *= jnp.sqrt(jnp.sum(noise.power) / self.frames)
        rumble = (
            jax.random.normal(key, (2, self.frames, _NOISE_RUMBLE_BINS))
            * shape
            / jnp.linalg.norm(shape)
            * size
        )
        return Spectrum(*jnp.pad(rumble, ((0, 0), (0, 0), (0, self.framing.bins - _NOISE_RUMBLE_BINS))))

    def _bang(self, random: Uniforms, key: Array, time: Float[Array, " samples"]) -> Float[Array, " samples"]:
        """From a click to a slam: a decaying burst of noise, or of one sign, as a glitch is."""
        recipe, count = self.recipe, len(time) // 3
        burst = jnp.where(random.chance(0.8), jax.random.normal(key, (count,)), 1.0)
        burst *= jnp.exp(-time[:count] / jnp.exp(random.between(*np.log(recipe.bang_seconds))))
        burst *= random.chance(recipe.bang_share) * decibels(random.between(*recipe.bang_db))
        start = random.between(0, len(time) - count).astype(jnp.int32)
        return jax.lax.dynamic_update_slice_in_dim(jnp.zeros(len(time)), burst, start, 0)

    def _hiss_and_whistle(
        self, random: Uniforms, key: Array, channel: Float[Array, " freq"]
    ) -> Float[Array, " samples"]:
        """What electronics add high up: nearly white noise, and a tone that may wander a little."""
        recipe = self.recipe
        white = Spectrum(*jax.random.normal(jax.random.fold_in(key, 1), (2, self.frames, self.framing.bins)))
        hiss = self._waveform(white.scaled(self._equaliser(random, 2.0, (-1.5, 2.0)) * channel))
        hiss = _at_unit_power(hiss, 1e-9) * decibels(random.between(-15, 15))
        hertz = random.between(7000, min(20_000, 0.48 * self.sample_rate))
        wander = 10 ** random.between(-5, -2.3) * np.sin(np.linspace(0, 5, self.samples, dtype=np.float32))
        # In whole steps of 2**-32 of a cycle, since float32 would lose the phase within a second.
        steps = (hertz * (1 + wander) * (2**32 / self.sample_rate)).astype(jnp.uint32)
        whistle = phasor(jnp.cumsum(steps) * 2.0**-32).real * jnp.interp(hertz, self.hertz, channel)
        whistle *= decibels(random.between(*recipe.whistle_db))
        return hiss * random.chance(recipe.hiss_share) + whistle * random.chance(recipe.whistle_share)
