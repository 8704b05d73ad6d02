"""Speech and noise mixed on the fly."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from data_pipelines import made_noise
from data_pipelines.augmentation import Augmenter, Sounds
from data_pipelines.cache import AudioCache, cached_clips, open_cache
from data_pipelines.dice import DICE, Dice, decibels
from data_pipelines.layouts import noise_files, speech_files
from data_pipelines.loudness import loudness_power
from data_pipelines.randomness import uniforms
from data_pipelines.rooms import reverberate
from data_pipelines.source import Pair
from data_pipelines.sources import Split
from signal_core.errors import InputError

MADE_NOISE_SHARE = 0.6
CLEAN_SHARE, NEARLY_CLEAN_SHARE, NOISE_ONLY_SHARE = 0.05, 0.05, 0.015
# A crop that falls in a pause is not turned up until its background stands in for the signal.
QUIETEST_CROP = 0.03


@dataclasses.dataclass(frozen=True)
class MixtureSource:
    """Random crops of speech and noise at a random SNR.

    With `made`, a cache of synthesised noise, examples are augmented. `extremes` then adds some that are
    clean, nearly clean or only noise, which teach much but would skew a validation score.
    """

    speech: AudioCache
    noise: AudioCache
    made: AudioCache | None
    sample_rate: int
    samples: int
    snr_db: tuple[float, float]
    snr_by: Literal["power", "loudness"] = "power"
    extremes: bool = False

    @functools.cached_property
    def _augmenter(self) -> Augmenter:
        return Augmenter(self.samples, self.sample_rate)

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        random = uniforms(seed, indices, 8 + DICE)
        size = self.samples if self.made is None else self._augmenter.crop_samples
        positions = (random[:, 0] * max(len(self.speech.samples) - size, 1)).astype(np.int64)
        drawn = {
            "speech": self.speech.crops(positions, size),
            "key": (random[:, 1] * 2**32).astype(np.uint32),
            "dice": random[:, 8:].astype(np.float32),
        }
        powers = [self.speech.powers[self.speech.clip_at(positions)]]
        for name, column in [("noise", 2)] + [("second_noise", 5)] * (self.made is not None):
            drawn[name], power = self._draw_noise(random[:, column : column + 3], size)
            powers.append(power)
        return drawn | {"powers": np.stack(powers, 1).astype(np.float32)}

    def _draw_noise(self, random: Float[np.ndarray, "batch 3"], size: int) -> tuple[np.ndarray, np.ndarray]:
        crops, powers = np.empty((len(random), size), np.int16), np.empty(len(random))
        use_made = (random[:, 0] < MADE_NOISE_SHARE) & (self.made is not None)
        for cache, rows in ((self.noise, np.flatnonzero(~use_made)), (self.made, np.flatnonzero(use_made))):
            if cache is None:
                continue
            # A long recording is chosen more often than a short one, but not in proportion: it varies less.
            weights = np.cumsum(cache.lengths**0.75)
            clips = np.searchsorted(weights, random[rows, 1] * weights[-1])
            offsets = (random[rows, 2] * np.maximum(cache.lengths[clips] - size, 0)).astype(np.int64)
            powers[rows] = cache.powers[clips]
            for row, position in zip(rows.tolist(), (cache.starts[clips] + offsets).tolist(), strict=True):
                crops[row] = cache.crop(position, size)
        return crops, powers

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        # What needs an FFT stays outside vmap: see signal_core.fft.
        (speech, noise, gate, room_tail), snr_db, gain = jax.vmap(self._prepare)(drawn)
        if room_tail is not None:
            speech = reverberate(speech, room_tail)
        speech *= gate * self._to_unit_power(speech, QUIETEST_CROP) * gain[:, None]
        noise *= self._to_unit_power(noise, QUIETEST_CROP**3) * (decibels(-snr_db) * gain)[:, None]
        return Pair(speech + noise, speech)

    def _prepare(self, drawn: Mapping[str, Array]) -> tuple[Sounds, Float[Array, ""], Float[Array, ""]]:
        """One example's sounds, its SNR in dB and its level."""
        dice = Dice(drawn["dice"])
        names = [name for name in ("speech", "noise", "second_noise") if name in drawn]
        speech, *noises = (
            drawn[name] * jax.lax.rsqrt(power) for name, power in zip(names, drawn["powers"], strict=True)
        )
        snr_db, gain = dice.between(*self.snr_db), decibels(dice.between(-40, -20))
        if self.made is None:
            sounds = Sounds(speech, noises[0], jnp.ones_like(speech))
        else:
            sounds = self._augmenter(speech, noises, dice, jax.random.key(drawn["key"]))
        if self.extremes:
            snr_db = jnp.where(dice.chance(NEARLY_CLEAN_SHARE), dice.between(25, 40), snr_db)
            clean = dice.chance(CLEAN_SHARE)
            snr_db = jnp.where(clean, 200.0, snr_db)
            sounds = sounds._replace(gate=jnp.where(clean, 1.0, sounds.gate * ~dice.chance(NOISE_ONLY_SHARE)))
        return sounds, snr_db, gain

    def _to_unit_power(self, sound: Float[Array, "batch samples"], least: float) -> Float[Array, "batch 1"]:
        power = jnp.mean(sound**2, 1) if self.snr_by == "power" else loudness_power(sound, self.sample_rate)
        return jax.lax.rsqrt(jnp.maximum(power, least))[:, None]


def made_noise_cache(
    speech: AudioCache, split: Split, sample_rate: int, recorded: AudioCache | None = None
) -> AudioCache:
    """Synthesised noise, in an amount that grows with the speech up to five hours."""
    seconds = min(len(speech.samples) / sample_rate / 2, 5 * 3600)
    used = [cache for cache in (speech, recorded) if cache is not None]
    return cached_clips(
        ["made noise", split, sample_rate, [cache.names for cache in used]],
        [inspect.getsource(made_noise), [cache.powers.tolist() for cache in used]],
        lambda: made_noise.made_noise_clips(int(split == "valid"), seconds, sample_rate, speech, recorded),
    )


def make_source(
    split: Split,
    sample_rate: int,
    root: str,
    noise_root: str = "",
    layout: str = "corpus",
    seconds: float = 2.0,
    snr_db: tuple[float, float] = (-5.0, 25.0),
    snr_by: Literal["power", "loudness"] = "power",
    augment: bool = True,
) -> MixtureSource:
    if not root:
        raise InputError("data.root is not set: give the corpus with --config.data.root=FOLDER")
    if snr_by not in ("power", "loudness"):
        raise InputError(f"data.snr_by must be 'power' or 'loudness', not {snr_by!r}")
    listed = speech_files(root, layout, split), noise_files(noise_root or root, layout, split)
    if both := set(listed[0]) & set(listed[1]):
        raise InputError(
            f"{min(both)} would be both speech and noise; give data.noise_root a folder of its own"
        )
    speech, noise = (open_cache(files, sample_rate) for files in listed)
    made = made_noise_cache(speech, split, sample_rate, noise) if augment else None
    samples = round(seconds * sample_rate)
    return MixtureSource(
        speech, noise, made, sample_rate, samples, snr_db, snr_by, augment and split == "train"
    )
