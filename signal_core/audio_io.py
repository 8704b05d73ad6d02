"""Finding, reading and writing whole audio files."""

import os
from pathlib import Path

import numpy as np
import soundfile
from jaxtyping import Float

from signal_core.atomic import atomic_path
from signal_core.errors import InputError

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif"}


def find_audio(folder: str | os.PathLike[str]) -> list[Path]:
    """The audio files under `folder`, sorted. Hidden files are left out."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(
        path
        for path in Path(folder).rglob("*")
        if path.suffix.lower() in AUDIO_SUFFIXES and not path.name.startswith(".") and path.is_file()
    )


def read_audio(path: str | os.PathLike[str]) -> tuple[Float[np.ndarray, "samples channels"], int]:
    """The float32 samples of a file, and its rate."""
    try:
        return soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: {error.error_string}") from error


def write_audio(
    path: str | os.PathLike[str], audio: Float[np.ndarray, "samples *channels"], rate: int
) -> None:
    """Writes `audio` atomically, in the format that the suffix names."""
    with atomic_path(path) as partial:
        soundfile.write(partial, audio, rate)
