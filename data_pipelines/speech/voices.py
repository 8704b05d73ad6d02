"""Whispers, song, shouts and laughter, made from read speech. Open corpora have almost none."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Shaped
from scipy import ndimage

from data_pipelines.corpora.cache import AudioCache, Clip, make_on_every_core
from data_pipelines.speech.synthetic_noise import Rng, Sound, drift, log_uniform, unit_power
from data_pipelines.speech.vocoder import FRAME_RATE, Track, Tract, analyse, frequencies, synthesise
from signal_core.audio_io.resample import resample

CLIP_SECONDS = 4
_FRAMES = CLIP_SECONDS * FRAME_RATE
_VOWEL_FRAMES = 11  # The shortest vowel that a laugh is spliced from.
Envelope = Float[np.ndarray, "time freq"]


def _smooth(track: Shaped[np.ndarray, " time"], frames: float) -> Track:
    return ndimage.gaussian_filter1d(track.astype(float), frames, mode="nearest")


def _octaves(rate: int, centre: float) -> Float[np.ndarray, " freq"]:
    return np.log2((frequencies(rate) + 30) / centre)


def _level_db(envelope_db: Envelope) -> Float[np.ndarray, "time 1"]:
    return 10 * np.log10(np.mean(10 ** (envelope_db / 10), axis=1, keepdims=True))


def _shorter_tract(envelope_db: Envelope, ratio: float) -> Envelope:
    """Every formant `ratio` times as high."""
    bins = envelope_db.shape[1]
    return envelope_db[:, np.minimum(np.round(np.arange(bins) / ratio).astype(int), bins - 1)]


def _held(rng: Rng, tract: Tract, stretch: float) -> tuple[Envelope, Track, np.ndarray]:
    """Vowels `stretch` times as long and more even. Also gives the voicing, and each frame's syllable."""
    lengths = np.where(tract.vowel, stretch, 1.0)
    start = lengths[: max(np.argmax(tract.vowel) - 20, 0)].sum()
    place = np.interp(start + np.arange(_FRAMES), np.cumsum(lengths), np.arange(len(lengths)))
    before, part = np.minimum(place.astype(int), len(lengths) - 2), (place % 1)[:, None]
    envelope_db = tract.envelope_db[before] * (1 - part) + tract.envelope_db[before + 1] * part
    voicing = _smooth(tract.vowel[before], 1.5)
    level_db = _level_db(envelope_db)
    envelope_db += rng.uniform(0.3, 1) * voicing[:, None] * (np.percentile(level_db, 85) - level_db)
    return envelope_db, voicing, np.cumsum(np.diff(voicing > 0.5, prepend=False)) // 2


def whisper(rng: Rng, tract: Tract, rate: int) -> Sound:
    """No pitch, little bass, and vowels hardly louder than consonants."""
    envelope_db, voicing, _ = _held(rng, tract, rng.uniform(0.9, 1.5))
    bass_cut_db = rng.uniform(6, 20) * np.minimum(_octaves(rate, rng.uniform(450, 1600)), 0)
    vowels_db = rng.uniform(-9, 0) + rng.uniform(0, 4) * np.clip(_octaves(rate, 1000), 0, 2)
    envelope_db = (
        _shorter_tract(envelope_db, rng.uniform(1, 1.15)) + bass_cut_db + np.outer(voicing, vowels_db)
    )
    return synthesise(rng, envelope_db, np.full(_FRAMES, 100.0), np.ones(_FRAMES), rate)


def song(rng: Rng, tract: Tract, rate: int) -> Sound:
    """Long vowels on held notes, with or without vibrato; now and then hummed."""
    envelope_db, voicing, _ = _held(rng, tract, log_uniform(rng, 2, 30))
    root = log_uniform(rng, 90, 750)
    note = np.cumsum(rng.random(_FRAMES) < log_uniform(rng, 0.2, 4) / FRAME_RATE)
    semitones = _smooth(rng.integers(-5, 7, note[-1] + 1)[note], rng.uniform(2, 7))
    vibrato = np.sin(2 * np.pi * np.cumsum(rng.uniform(4.5, 7) + 0.3 * drift(rng, _FRAMES, 8)) / FRAME_RATE)
    semitones += vibrato * log_uniform(rng, 0.03, 1.2) * (1 + 0.4 * drift(rng, _FRAMES, 5))
    semitones += log_uniform(rng, 0.02, 0.25) * drift(rng, _FRAMES, 25)
    tilt_db = rng.uniform(-14, -8) if rng.random() < 0.1 else rng.uniform(-4, 4)
    envelope_db = _shorter_tract(envelope_db, rng.uniform(0.95, 1.2)) + tilt_db * _octaves(rate, 700).clip(
        0, 2.3
    )
    breath = 1 - voicing * (1 - log_uniform(rng, 0.005, 0.15))
    return synthesise(rng, envelope_db, root * 2 ** (semitones / 12), breath, rate)


def shout(rng: Rng, tract: Tract, rate: int) -> Sound:
    """From a raised voice to a yell: high, bright, rough and often overloaded."""
    effort = 0.8 * rng.random()
    envelope_db, voicing, syllable = _held(rng, tract, log_uniform(rng, 1 + 2 * effort, 3 + 30 * effort))
    # Each syllable's pitch rises, holds and falls away.
    arch = np.minimum(_smooth(voicing, rng.uniform(5, 25)), 1) - 1
    octaves = rng.uniform(0.1, 0.9) * arch + _smooth(
        0.15 * rng.standard_normal(syllable[-1] + 1)[syllable], 4
    )
    octaves += log_uniform(rng, 0.01, 0.15) * drift(rng, _FRAMES, int(log_uniform(rng, 4, 50)))
    pitch = log_uniform(rng, 190 + 150 * effort, 450 + 1900 * effort**2) * 2**octaves
    bright_db = rng.uniform(2, 10) * _octaves(rate, 700).clip(-2, rng.uniform(0.7, 2.3))
    envelope_db = _shorter_tract(envelope_db, rng.uniform(1, 1.3)) + np.outer(voicing, bright_db)
    breath = 1 - voicing * (1 - log_uniform(rng, 0.02, 0.6))
    sound = unit_power(synthesise(rng, envelope_db, pitch, breath, rate, effort * rng.random()))
    return np.tanh(sound * log_uniform(rng, 0.3, 2)) if rng.random() < 0.35 else sound


def scream(rng: Rng, tract: Tract, rate: int) -> Sound:
    """Long cries with no words: from a hoarse roar to a shriek that has only a few harmonics."""
    time = np.arange(_FRAMES) / FRAME_RATE
    length, rest = log_uniform(rng, 0.5, 3), rng.uniform(0.1, 0.5)
    cry, since = np.divmod(time, length + rest)
    onset = 1 - np.exp(-since / log_uniform(rng, 0.02, 0.15))
    ending = 1 - np.exp(-np.maximum(length - since, 0) / log_uniform(rng, 0.03, 0.4))
    octaves = rng.uniform(0, 0.7) * onset + rng.uniform(0, 0.9) * ending - rng.uniform(-0.05, 0.15) * since
    octaves += log_uniform(rng, 0.005, 0.06) * drift(rng, _FRAMES, int(log_uniform(rng, 8, 80)))
    octaves += 0.2 * rng.standard_normal(len(time))[cry.astype(int)] - octaves.max()
    root = log_uniform(rng, 330, 900) if rng.random() < 0.4 else rng.uniform(900, 2700)
    # A wide-open mouth gathers the power between 0.8 and 3 kHz, whatever the vowel was.
    envelope_db = _shorter_tract(_held(rng, tract, 40)[0], rng.uniform(1, 1.4))
    envelope_db = rng.uniform(0, 0.7) * (envelope_db - envelope_db.mean(axis=1, keepdims=True))
    from_peak = _octaves(rate, rng.uniform(900, 2600))
    envelope_db += rng.uniform(10, 30) * from_peak.clip(max=0) - rng.uniform(4, 22) * from_peak.clip(min=0)
    envelope_db += 20 * np.log10(onset * ending + 0.002)[:, None] - _level_db(envelope_db)
    breath = np.maximum(log_uniform(rng, 0.003, 0.25 if root > 900 else 0.8), (1 - ending) ** 4)
    return synthesise(rng, envelope_db, root * 2**octaves, breath, rate, rng.random())


def laugh(rng: Rng, tract: Tract, rate: int) -> Sound:
    """Bouts of one vowel in bursts, each with a breathy start and a falling pitch, and gasps between."""
    vowels = np.flatnonzero(tract.vowel) if tract.vowel.any() else np.arange(len(tract.vowel))
    root, breathiness = log_uniform(rng, 130, 650), log_uniform(rng, 0.03, 0.8)
    pieces: list[np.ndarray] = []  # Columns: the tract's frame, level in dB, pitch in octaves, and breath.
    while sum(map(len, pieces)) < _FRAMES:
        vowel, period, count = rng.choice(vowels), FRAME_RATE / rng.uniform(2.5, 8), rng.integers(1, 11)
        height, fall, duty = rng.normal(0, 0.25), rng.uniform(-0.02, 0.1), log_uniform(rng, 0.12, 0.75)
        gap_db = rng.uniform(8, 45)
        for index in range(count):
            longer = rng.uniform(1.5, 4) if rng.random() < 0.1 else 1
            time = np.linspace(0, 1, int(period * longer * rng.lognormal(0, 0.2) * (1 + 0.02 * index)))
            burst = np.sin(np.pi * np.clip((time - 0.2) / duty, 0, 1) ** rng.uniform(0.5, 1)).clip(0) ** 0.6
            level_db = gap_db * (burst - 1) - index * rng.uniform(0, 1.6) + rng.normal(0, 2)
            octaves = height - fall * index + rng.normal(0, 0.08) + rng.uniform(0, 0.4) * burst
            breath = 1 - (1 - breathiness) * np.minimum(2 * burst, 1)
            frames = np.full(len(time), vowel + rng.integers(-1, 2))
            pieces.append(np.c_[frames, level_db, octaves - rng.uniform(0, 0.6) * time, breath])
        time = np.linspace(0, 1, int(rng.uniform(0.15, 0.6) * FRAME_RATE))
        gasp_db = rng.uniform(-30, -6) + 30 * (np.sin(np.pi * time).clip(0) ** 0.4 - 1)
        breath = np.full(len(time), rng.choice([1, 1, 0.3]))
        pieces.append(np.c_[np.full(len(time), rng.choice(vowels)), gasp_db, 0.5 + 0.4 * time, breath])
    frames, level_db, octaves, breath = np.concatenate(pieces)[:_FRAMES].T
    envelope_db = ndimage.gaussian_filter1d(
        tract.envelope_db[frames.astype(int) % len(tract.vowel)], 3, axis=0
    )
    envelope_db = _shorter_tract(envelope_db, rng.uniform(1, 1.3))
    envelope_db += rng.uniform(0, 7) * _octaves(rate, 700).clip(-2, 1.5)
    envelope_db += np.outer(breath, rng.uniform(3, 12) * np.minimum(_octaves(rate, 800), 0))
    envelope_db += _smooth(level_db, 0.8)[:, None] - _level_db(envelope_db)
    return synthesise(
        rng, envelope_db, root * 2 ** _smooth(octaves, 1), breath, rate, rng.random() ** 3 * 0.7
    )


def chuckle(rng: Rng, tract: Tract, rate: int) -> Sound:
    """A laugh spliced from the recording's own vowels, so that not every laugh has the vocoder's timbre."""
    hop = rate // FRAME_RATE
    samples, reach = _FRAMES * hop, _VOWEL_FRAMES // 2 * hop
    inside = np.flatnonzero(ndimage.minimum_filter1d(tract.vowel, _VOWEL_FRAMES))
    aspiration = unit_power(whisper(rng, tract, rate)) * log_uniform(rng, 0.01, 0.5)
    sound, level, start = np.zeros(samples + rate), np.zeros(samples + rate), 0
    speed = log_uniform(rng, 0.9, 2.2)
    while start < samples:
        centre = hop * (rng.choice(inside) if len(inside) else len(tract.vowel) // 2)
        period, duty, glide = rate / rng.uniform(3, 8), rng.uniform(0.2, 0.8), rng.uniform(-0.1, 0.5)
        fall, fade_db = rng.uniform(-0.01, 0.05), rng.uniform(0, 1.5)
        for index in range(rng.integers(2, 10)):
            time = np.linspace(0, 1, int(period * duty * rng.uniform(0.8, 1.2)))
            arch = np.sin(np.pi * time ** rng.uniform(0.5, 1)).clip(0)
            place = np.cumsum(speed * 2 ** (glide * (arch - time) - fall * index + rng.normal(0, 0.06)))
            # To and fro, so as to stay within the vowel.
            place = centre - reach + np.abs((place + rng.uniform(0, 4 * reach)) % (4 * reach) - 2 * reach)
            burst = ndimage.map_coordinates(tract.sound, [place], mode="mirror", prefilter=False)
            gain = arch**0.7 * 10 ** ((rng.normal(0, 2) - fade_db * index) / 20)
            span = slice(min(start, samples), min(start, samples) + len(time))
            sound[span] += unit_power(burst) * gain
            level[span] += gain
            start += int(period * rng.lognormal(0, 0.12))
        start += int(rate * rng.uniform(0.1, 0.6))
    return sound[:samples] + aspiration * ndimage.uniform_filter1d(level[:samples], rate // 12)


STYLES = (whisper, song, shout, laugh, whisper, scream, laugh, chuckle)


def voice_clips(
    seed: int, seconds: float, rate: int, speech: AudioCache, recorded: AudioCache | None
) -> Iterator[Clip]:
    """About `seconds` of voices. One clip in five is from `recorded`, higher or lower."""

    def make(index: int) -> Clip:
        rng, samples = np.random.default_rng([seed, index, len(STYLES)]), CLIP_SECONDS * rate
        if index % 5 == 4 and recorded is not None:
            speed = log_uniform(rng, 0.7, 1.5)
            crop = recorded.crop(int(rng.integers(len(recorded.samples))), int(samples * speed))
            return "recorded", resample(crop.astype(np.float32), speed, 1)
        style = STYLES[index % len(STYLES)]
        crop = speech.crop(int(rng.integers(len(speech.samples))), samples + rate)
        return style.__name__, style(rng, analyse(crop.astype(np.float32), rate), rate)

    return make_on_every_core(make, range(max(round(seconds / CLIP_SECONDS), len(STYLES))), "making voices")
