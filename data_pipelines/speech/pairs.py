"""Ready-made pairs of clean and noisy recordings, such as VoiceBank+DEMAND and EARS-WHAM!."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
from jaxtyping import Array, Float, Int

from data_pipelines.corpora.cache import SILENT_PEAK, AudioCache, Clip, cached_files, make_on_every_core
from data_pipelines.corpora.pair_checks import MISALIGNED, SWAPPED, fault_of
from data_pipelines.corpora.paired import FilePair, pair_files
from data_pipelines.source import Pair
from data_pipelines.sources import Split
from data_pipelines.speech.randomness import uniforms
from signal_core.audio_io import read_audio
from signal_core.audio_io.resample import resample
from signal_core.errors import InputError

# Resamplers differ in how they round a length. Any more than this is another take, or a shifted one.
LENGTH_TOLERANCE_SECONDS = 0.001


@dataclasses.dataclass(frozen=True)
class PairSource:
    """The same random segment of both sides of a pair. A clip shorter than that repeats to fill it.

    Each clip of `cache` is a clean recording followed by its noisy one, so that the two share a scale.
    """

    cache: AudioCache
    sample_rate: int
    samples: int

    @functools.cached_property
    def _shares(self) -> Float[np.ndarray, " clip"]:
        """Running total of the segments in each clip, where a short clip counts as one."""
        return np.cumsum(np.maximum(self.cache.lengths // 2 / self.samples, 1))

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        random = uniforms(seed, indices, 2)
        clips = np.searchsorted(self._shares, random[:, 0] * self._shares[-1])
        segments = np.empty((len(clips), 2, self.samples), np.int16)
        for segment, clip, place in zip(segments, clips, random[:, 1], strict=True):
            sides = self.cache.samples[self.cache.starts[clip] :][: self.cache.lengths[clip]].reshape(2, -1)
            spare = sides.shape[1] - self.samples
            if spare < 0:
                sides = np.tile(sides, -(-self.samples // sides.shape[1]))
            segment[:] = sides[:, int(place * max(spare + 1, 0)) :][:, : self.samples]
        return {"segments": segments, "scale": self.cache.scales[clips].astype(np.float32)}

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        segments = drawn["segments"] * drawn["scale"][:, None, None]
        return Pair(noisy=segments[:, 1], clean=segments[:, 0])


def _decode(pair: FilePair, sample_rate: int) -> Clip:
    name, sides = str(pair.noisy), []
    try:
        recordings = [read_audio(path) for path in pair]
    except InputError as error:
        return name, str(error)
    # The same channel of both: the one where the speech is loudest.
    channel = np.argmax(np.sum(recordings[0][0] ** 2, axis=0))
    for path, (audio, rate) in zip(pair, recordings, strict=True):
        if not np.isfinite(audio).all():
            return name, f"{path}: some samples are not finite"
        sides.append(resample(audio[:, min(channel, audio.shape[1] - 1)], rate, sample_rate))
        if np.abs(sides[-1]).max(initial=0) <= SILENT_PEAK:
            return name, f"{path}: silent"
    clean, noisy = (len(side) / sample_rate for side in sides)
    if abs(clean - noisy) > LENGTH_TOLERANCE_SECONDS:
        return name, f"{pair.noisy}: lasts {noisy:.3f} s, but its clean partner lasts {clean:.3f} s"
    sides = [side[: min(map(len, sides))] for side in sides]
    if fault := fault_of(sides[0], sides[1], sample_rate):
        return name, f"{pair.noisy}: {fault}"
    return name, np.concatenate(sides)


def make_source(
    split: Split,
    sample_rate: int,
    root: str,
    layout: str = "folders",
    seconds: float = 2.0,
    noisy_root: str = "",
) -> PairSource:
    if not seconds * sample_rate >= 1:
        raise InputError(f"data.seconds must be positive, not {seconds}")
    pairs = pair_files(root, layout, split, noisy_root)
    decode = functools.partial(_decode, sample_rate=sample_rate)
    files = [path for pair in pairs for path in pair]
    cache = cached_files(
        ["checked pairs", sample_rate], files, lambda: make_on_every_core(decode, pairs, "decoding"), "pairs"
    )
    # Where many are found out, those that passed are probably no better.
    for fault in (SWAPPED, MISALIGNED):
        found = [reason for reason in cache.skipped if f": {fault}: " in reason]
        if 2 * len(found) > len(cache.names):
            raise InputError(f"{len(found)} of {len(pairs)} pairs look {fault}, such as {found[0]}")
    return PairSource(cache, sample_rate, round(seconds * sample_rate))
