"""A test set mixed from folders of speech, noise and rooms. It shares no code with the training data."""

import csv
import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy import signal
from tqdm import trange

from experiments.evaluation.outputs import as_text
from signal_core.audio_io import find_audio, read_audio, write_audio
from signal_core.audio_io.resample import resample
from signal_core.errors import InputError

Sound = Float[np.ndarray, " samples"]

_RUMBLE_HERTZ = 50
_PEAK = 0.7
_TRIES = 20


@dataclasses.dataclass(frozen=True)
class Mix:
    """The reference is the speech as it is `heard`, room and all, or `dry` and just as loud."""

    count: int = 200
    seed: int = 0
    sample_rate: int = 16000
    seconds: float = 6.0  # At most.
    snr_db: Sequence[float] = (0, 5, 10, 15, 20)
    room_share: float = 1 / 3
    reference: Literal["heard", "dry"] = "heard"


class _Folder:
    def __init__(self, path: Path, sample_rate: int) -> None:
        self._path, self._rate = path, sample_rate
        self._names = sorted(file.relative_to(path).as_posix() for file in find_audio(path))
        if not self._names:
            raise InputError(f"{path}: no audio files")
        self._read = functools.lru_cache(64)(self._first_channel)

    def _first_channel(self, name: str) -> Sound:
        audio, rate = read_audio(self._path / name)
        if not (np.isfinite(audio).all() and audio[:, 0].any()):
            raise InputError(f"{self._path / name}: silent, or not finite")
        return resample(audio[:, 0], rate, self._rate)

    def pick(self, rng: np.random.Generator) -> tuple[str, Sound]:
        name = self._names[rng.integers(len(self._names))]
        return name, self._read(name)


def mix_test_set(speech: Path, noise: Path, rooms: Path | None, output: Path, mix: Mix) -> None:
    """Writes `clean/`, `noisy/` and `conditions.csv`. A clip depends on the seed and its number alone."""
    if output.exists() and any(output.iterdir()):
        raise InputError(f"{output}: not empty")
    voices, noises = (_Folder(path, mix.sample_rate) for path in (speech, noise))
    responses = _Folder(rooms, mix.sample_rate) if rooms else None
    rows = [["file", "noise", "snr_db", "room", "space"]]
    for number in trange(mix.count, desc="Mixing", unit="clip", delay=2, disable=None):
        rng = np.random.default_rng([mix.seed, number])
        heard = reference = _without_rumble(_excerpt(voices.pick(rng)[1], mix, rng), mix.sample_rate)
        noise_name, recording = noises.pick(rng)
        background = _excerpt(np.resize(recording, max(len(recording), len(heard))), mix, rng, len(heard))
        snr_db, room = rng.choice(mix.snr_db), ""
        if responses and rng.random() < mix.room_share:
            room, response = responses.pick(rng)
            heard = _in_a_room(reference, response)
            reference = heard if mix.reference == "heard" else reference
        noisy = heard + background * _rms(heard) / _rms(background) * 10 ** (-snr_db / 20)
        gain, name = _PEAK / np.abs([noisy, reference]).max(), f"{number:05d}"
        for side, sound in (("clean", reference), ("noisy", noisy)):
            write_audio(output / side / f"{name}.wav", (gain * sound).astype(np.float32), mix.sample_rate)
        rows.append([name, as_text(noise_name), f"{snr_db:g}", as_text(room), "room" if room else "dry"])
    with (output / "conditions.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _rms(sound: Sound) -> float:
    return float(np.sqrt(np.mean(np.square(sound, dtype=np.float64)))) + 1e-12


def _excerpt(sound: Sound, mix: Mix, rng: np.random.Generator, samples: int = 0) -> Sound:
    """A random stretch, and if possible not one of the recording's pauses."""
    samples = samples or min(len(sound), max(round(mix.seconds * mix.sample_rate), 1))
    least = 0.3 * _rms(sound)
    stretches = [sound[start:][:samples] for start in rng.integers(len(sound) - samples + 1, size=_TRIES)]
    return next((stretch for stretch in stretches if _rms(stretch) > least), max(stretches, key=_rms))


def _without_rumble(speech: Sound, sample_rate: int) -> Sound:
    """Or a system would be marked down for removing the reference's own."""
    high_pass = signal.butter(4, _RUMBLE_HERTZ, "highpass", fs=sample_rate, output="sos")
    return signal.sosfiltfilt(high_pass, speech, padlen=0)


def _in_a_room(speech: Sound, response: Sound) -> Sound:
    """As loud as `speech`, with the response's strongest arrival at no delay."""
    heard = signal.fftconvolve(speech, response)[np.abs(response).argmax() :][: len(speech)]
    return heard * np.sign(response[np.abs(response).argmax()]) * _rms(speech) / _rms(heard)
