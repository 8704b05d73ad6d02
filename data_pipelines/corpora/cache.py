"""Recordings decoded and resampled once, then memory-mapped, so that a corpus's size costs no memory."""

import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from jaxtyping import Float, Int, Int16
from tqdm import tqdm

from signal_core.atomic import atomic_path
from signal_core.audio_io import read_audio
from signal_core.audio_io.resample import resample
from signal_core.errors import InputError
from signal_core.folders import cache_folder
from signal_core.parallel import core_count, map_ahead

FULL_SCALE = 32767
# Under half a 16-bit step.
SILENT_PEAK = 1e-5
# A name, and its samples or the reason why it has none.
Clip = tuple[str, Float[np.ndarray, " samples"] | str]

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AudioCache:
    """Mono clips laid end to end, each scaled to fill 16 bits. `scales` takes a clip back to its own level.

    `powers` are mean squares of the stored samples. `skipped` says what was left out, and why.
    """

    samples: Int16[np.ndarray, " total"]
    names: list[str]
    starts: Int[np.ndarray, " clip"]
    lengths: Int[np.ndarray, " clip"]
    scales: Float[np.ndarray, " clip"]
    powers: Float[np.ndarray, " clip"]
    skipped: list[str]

    def clip_at(self, positions: Int[np.ndarray, "*rows"]) -> Int[np.ndarray, "*rows"]:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def crop(self, position: int, size: int) -> Int16[np.ndarray, " size"]:
        """`size` samples from `position` on, running into the next clips, and round again if need be."""
        if position + size > len(self.samples):
            return np.resize(np.roll(self.samples[-size:], len(self.samples) - position), size)
        return self.samples[position : position + size]

    def excerpt(self, start: float, stop: float) -> "AudioCache":
        """Of a cache that holds one clip: the part between these shares of its length."""
        samples = self.samples[round(start * len(self.samples)) : round(stop * len(self.samples))]
        return dataclasses.replace(self, samples=samples, lengths=np.array([len(samples)]))

    def crops(self, positions: Int[np.ndarray, " rows"], size: int) -> Int16[np.ndarray, "rows size"]:
        return np.stack([self.crop(position, size) for position in positions.tolist()])


def corpus_folder() -> Path:
    return cache_folder("FRACFUSION_CACHE_DIR", "fracfusion")


def open_cache(files: Sequence[Path], sample_rate: int) -> AudioCache:
    """The cache of `files`, built first if it is missing or any of them has changed."""
    decode = functools.partial(_decode, sample_rate=sample_rate)
    return cached_files(sample_rate, files, lambda: make_on_every_core(decode, files, "decoding"))


def cached_files(
    variant: object, files: Sequence[Path], make_clips: Callable[[], Iterable[Clip]], unit: str = "files"
) -> AudioCache:
    """`cached_clips` for clips that are made from `files`. It reports those that were skipped."""
    identity = [variant, [str(path.absolute()) for path in files]]
    state = [
        (stat.st_size, stat.st_mtime_ns) if (stat := path.exists() and path.stat()) else None
        for path in files
    ]
    cache = cached_clips(identity, state, make_clips)
    for reason in cache.skipped:
        log.warning("skipped %s", reason)
    if cache.skipped:
        log.warning("skipped %d of %d %s", len(cache.skipped), len(cache.skipped) + len(cache.names), unit)
    return cache


def cached_clips(identity: object, state: object, make_clips: Callable[[], Iterable[Clip]]) -> AudioCache:
    """Stores `make_clips()` under `identity`, replacing what was stored there for another `state`."""
    folder = corpus_folder() / _digest(identity)
    folder.mkdir(parents=True, exist_ok=True)
    index_path, samples_path = (folder / f"{_digest(state)}.{suffix}" for suffix in ("json", "pcm"))
    with FileLock(folder.with_suffix(".lock")):
        if not (index_path.exists() and samples_path.exists()):
            for stale in folder.iterdir():
                stale.unlink()
            _write(make_clips(), samples_path, index_path)
        index = json.loads(index_path.read_text())
        samples = np.asarray(np.memmap(samples_path, np.int16, "r"))
    names, *columns = zip(*index["clips"], strict=True)
    lengths, scales, powers = map(np.array, columns)
    return AudioCache(
        samples, list(names), np.cumsum(lengths) - lengths, lengths, scales, powers, index["skipped"]
    )


def _write(clips: Iterable[Clip], samples_path: Path, index_path: Path) -> None:
    kept, skipped = [], []
    with atomic_path(samples_path) as partial, partial.open("wb") as stream:
        for name, audio in clips:
            if isinstance(audio, str):
                skipped.append(audio)
                continue
            scale = float(np.abs(audio).max()) / FULL_SCALE
            stored = np.rint(audio / scale)
            stream.write(stored.astype(np.int16).tobytes())
            kept.append((name, len(stored), scale, float(np.mean(stored**2))))
        if not kept:
            raise InputError(f"none of {len(skipped)} files holds usable audio; {'; '.join(skipped[:3])}")
    with atomic_path(index_path) as partial:
        partial.write_text(json.dumps({"clips": kept, "skipped": skipped}))


def make_on_every_core(make: Callable[[Any], Clip], items: Sequence[Any], label: str) -> Iterator[Clip]:
    with ThreadPoolExecutor(core_count()) as pool:
        yield from tqdm(
            map_ahead(pool, make, items, 8 * core_count()), label, len(items), delay=2, disable=None
        )


def _decode(path: Path, sample_rate: int) -> Clip:
    name = str(path.absolute())
    try:
        audio, rate = read_audio(path)
    except InputError as error:
        return name, str(error)
    if not np.isfinite(audio).all():
        return name, f"{path}: some samples are not finite"
    # One channel, since the mean of spaced microphones is comb-filtered.
    audio = resample(audio[:, np.argmax(np.mean(audio**2, axis=0))], rate, sample_rate)
    return name, audio if np.abs(audio).max(initial=0) > SILENT_PEAK else f"{path}: silent"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
