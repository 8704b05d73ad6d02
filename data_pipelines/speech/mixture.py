"""Speech and noise mixed on the fly."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int16

from data_pipelines.corpora.cache import AudioCache, cached_clips, open_cache
from data_pipelines.corpora.unpaired import is_lone_noise, noise_files, optional_files, speech_files
from data_pipelines.rows import for_each
from data_pipelines.source import Pair
from data_pipelines.sources import Split
from data_pipelines.speech import synthetic_noise, vocoder, voices
from data_pipelines.speech.augmentation import QUIETEST_CROP, UNIFORMS, Augmenter, Sounds
from data_pipelines.speech.loudness import loudness_power
from data_pipelines.speech.randomness import Uniforms, decibels, uniforms
from data_pipelines.speech.recipe import Recipe
from data_pipelines.speech.rooms import RESPONSE_SECONDS, measured_tails
from data_pipelines.speech.talkers import TALKERS
from signal_core import shortcuts
from signal_core.errors import InputError

Crops = tuple[Int16[np.ndarray, "batch crop"], Float[np.ndarray, " batch"]]  # With their clips' powers.
_LEVEL_DB = (-40.0, -20.0)
_TRAINED_SHARE = 0.8  # Of a lone recording of noise. Its end is for validation.


@dataclasses.dataclass(frozen=True)
class MixtureSource:
    """Random crops of speech and noise at a random SNR."""

    speech: AudioCache
    noise: AudioCache
    sample_rate: int
    samples: int
    snr_db: tuple[float, float]
    snr_by: Literal["power", "loudness"] = "power"

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        random = uniforms(seed, indices, 5)
        speech = _anywhere(self.speech, random[:, 0], self.samples)
        noise = _within_a_clip(self.noise, random[:, 1:3], self.samples)
        return _stacked([speech, noise]) | {"uniforms": random[:, 3:].astype(np.float32)}

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        speech, noise = jnp.unstack(_at_unit_power(drawn), axis=1)
        snr_db, gain = jax.vmap(lambda row: self._levels(Uniforms(row)))(drawn["uniforms"])
        speech *= self._to_unit_power(speech, QUIETEST_CROP) * gain
        noise *= self._to_unit_power(noise, QUIETEST_CROP**3) * decibels(-snr_db) * gain
        return Pair(speech + noise, speech)

    def _levels(self, random: Uniforms) -> tuple[Float[Array, " 1"], Float[Array, " 1"]]:
        """An example's SNR in dB, and its gain."""
        return random.many(1, *self.snr_db), decibels(random.many(1, *_LEVEL_DB))

    def _to_unit_power(self, sound: Float[Array, "batch samples"], least: float) -> Float[Array, "batch 1"]:
        power = jnp.mean(sound**2, 1) if self.snr_by == "power" else loudness_power(sound, self.sample_rate)
        return jax.lax.rsqrt(jnp.maximum(power, least))[:, None]


@dataclasses.dataclass(frozen=True, kw_only=True)
class AugmentedSource(MixtureSource):
    """Conversations in rooms, among recorded and synthesised noises. The SNR is the host's."""

    recipe: Recipe
    synthetic_noise: AudioCache
    voices: AudioCache
    measured_rooms: Int16[np.ndarray, "room taps"] | None

    @functools.cached_property
    def _augmenter(self) -> Augmenter:
        return Augmenter(self.recipe, self.samples, self.sample_rate)

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        recipe, size = self.recipe, self._augmenter.crop_samples
        key, for_talkers, for_noises, for_device = np.split(
            uniforms(seed, indices, 7 + 5 * TALKERS + UNIFORMS), np.cumsum([1, 5 * TALKERS, 6]), axis=1
        )
        presence, style, place, room_kind, room = np.split(for_talkers, 5, axis=1)
        present = np.cumprod(presence < [1, recipe.guest_share, recipe.second_guest_share], axis=1) > 0
        expressive = style < [recipe.expressive_host_share] + [recipe.expressive_guest_share] * (TALKERS - 1)
        crops = [
            _either(chosen, (self.voices, self.speech), _anywhere, where, size)
            for chosen, where in zip(expressive.T, place.T, strict=True)
        ]
        for random in np.split(for_noises, 2, axis=1):
            synthetic = random[:, 0] < recipe.synthetic_noise_share
            crops.append(
                _either(synthetic, (self.synthetic_noise, self.noise), _within_a_clip, random[:, 1:], size)
            )
        rooms = np.zeros((*room.shape, round(RESPONSE_SECONDS * self.sample_rate)), np.int16)
        if self.measured_rooms is not None:
            measured = room_kind < recipe.measured_room_share
            rooms[measured] = self.measured_rooms[(room[measured] * len(self.measured_rooms)).astype(int)]
        return _stacked(crops) | {
            "present": present,
            "expressive": expressive,
            "rooms": rooms,
            "key": (key[:, 0] * 2**32).astype(np.uint32),
            "uniforms": for_device.astype(np.float32),
        }

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        with shortcuts.taken():
            sounds, snr_db, gain = for_each(self._prepare, drawn)
        noise = sounds.noise * decibels(-snr_db)
        if self.snr_by == "loudness":
            noise *= self._to_unit_power(sounds.noise, QUIETEST_CROP**3)
            noise /= self._to_unit_power(sounds.host, QUIETEST_CROP)
        return Pair((sounds.speech + noise + sounds.events) * gain, sounds.target * gain)

    def _prepare(self, drawn: Mapping[str, Array]) -> tuple[Sounds, Float[Array, " 1"], Float[Array, " 1"]]:
        """One example's sounds, its SNR in dB and its gain."""
        recipe, random, crops = self.recipe, Uniforms(drawn["uniforms"]), _at_unit_power(drawn)
        sounds = self._augmenter(crops[:TALKERS], crops[TALKERS:], drawn, random)
        snr_db, gain = self._levels(random)
        nearly_clean = random.chance(recipe.nearly_clean_share)
        snr_db = jnp.where(nearly_clean, random.between(*recipe.nearly_clean_snr_db), snr_db)
        clean = random.chance(recipe.clean_share)
        speaking = clean | ~random.chance(recipe.noise_only_share)
        sounds = sounds._replace(speech=sounds.speech * speaking, target=sounds.target * speaking)
        return sounds, jnp.where(clean, 200.0, snr_db + sounds.extra_snr_db), gain


def _anywhere(cache: AudioCache, places: Float[np.ndarray, " batch"], size: int) -> Crops:
    positions = (places * max(len(cache.samples) - size, 1)).astype(np.int64)
    return cache.crops(positions, size), cache.powers[cache.clip_at(positions)]


def _within_a_clip(cache: AudioCache, random: Float[np.ndarray, "batch 2"], size: int) -> Crops:
    # A long recording is chosen more often than a short one, but not in proportion: it varies less.
    weights = np.cumsum(cache.lengths**0.75)
    clips = np.searchsorted(weights, random[:, 0] * weights[-1])
    offsets = (random[:, 1] * np.maximum(cache.lengths[clips] - size, 0)).astype(np.int64)
    return cache.crops(cache.starts[clips] + offsets, size), cache.powers[clips]


def _either(
    chosen: Bool[np.ndarray, " batch"],
    caches: tuple[AudioCache, AudioCache],
    crop: Callable[[AudioCache, np.ndarray, int], Crops],
    random: Float[np.ndarray, "batch ..."],
    size: int,
) -> Crops:
    """Crops of the first cache in the `chosen` rows, and of the second in the rest."""
    crops, powers = np.empty((len(chosen), size), np.int16), np.empty(len(chosen))
    for rows, cache in zip((chosen, ~chosen), caches, strict=True):
        if rows.any():
            crops[rows], powers[rows] = crop(cache, random[rows], size)
    return crops, powers


def _stacked(sounds: list[Crops]) -> dict[str, np.ndarray]:
    crops, powers = zip(*sounds, strict=True)
    return {"crops": np.stack(crops, 1), "powers": np.stack(powers, 1).astype(np.float32)}


def _at_unit_power(drawn: Mapping[str, Array]) -> Float[Array, "*sounds crop"]:
    return drawn["crops"] * jax.lax.rsqrt(drawn["powers"])[..., None]


def synthetic_noise_cache(
    speech: AudioCache, split: Split, sample_rate: int, recorded: AudioCache | None = None
) -> AudioCache:
    """Synthesised noise, in an amount that grows with the speech up to five hours."""
    seconds = min(len(speech.samples) / sample_rate / 2, 5 * 3600)
    used = [cache for cache in (speech, recorded) if cache is not None]
    return cached_clips(
        ["synthetic noise", split, sample_rate, [cache.names for cache in used]],
        [inspect.getsource(synthetic_noise), [cache.powers.tolist() for cache in used]],
        lambda: synthetic_noise.noise_clips(int(split == "valid"), seconds, sample_rate, speech, recorded),
    )


def _voice_cache(
    speech: AudioCache, split: Split, sample_rate: int, recorded: AudioCache | None
) -> AudioCache:
    """Expressive voices, up to three hours of them. Validation keeps to real ones, where there are any."""
    if split == "valid" and recorded is not None:
        return recorded
    seconds = min(len(speech.samples) / sample_rate / 4, 3 * 3600)
    used = [cache for cache in (speech, recorded) if cache is not None]
    return cached_clips(
        ["voices", split, sample_rate, [cache.names for cache in used]],
        [*map(inspect.getsource, (voices, vocoder)), [cache.powers.tolist() for cache in used]],
        lambda: voices.voice_clips(int(split == "valid"), seconds, sample_rate, speech, recorded),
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
    augmentation: Mapping[str, Any] | None = None,
) -> MixtureSource:
    if not root:
        raise InputError("data.root is not set: give the corpus with --config.data.root=FOLDER")
    if snr_by not in ("power", "loudness"):
        raise InputError(f"data.snr_by must be 'power' or 'loudness', not {snr_by!r}")
    recipe = Recipe.of(augmentation or {})
    listed = speech_files(root, layout, split), noise_files(noise_root or root, layout, split)
    if both := set(listed[0]) & set(listed[1]):
        raise InputError(
            f"{min(both)} would be both speech and noise; give data.noise_root a folder of its own"
        )
    speech, noise = (open_cache(files, sample_rate) for files in listed)
    if len(listed[1]) == 1 and is_lone_noise(noise_root or root, layout):
        noise = noise.excerpt(*((0, _TRAINED_SHARE) if split == "train" else (_TRAINED_SHARE, 1)))
    common = speech, noise, sample_rate, round(seconds * sample_rate), snr_db, snr_by
    if not augment:
        return MixtureSource(*common)
    recorded_voices, rooms = (
        open_cache(files, sample_rate) if (files := optional_files(root, layout, split, part)) else None
        for part in ("voices", "rooms")
    )
    return AugmentedSource(
        *common,
        recipe=recipe if split == "train" else recipe.without_extremes(),
        synthetic_noise=synthetic_noise_cache(speech, split, sample_rate, noise),
        voices=_voice_cache(speech, split, sample_rate, recorded_voices),
        measured_rooms=None if rooms is None else measured_tails(rooms, sample_rate),
    )
