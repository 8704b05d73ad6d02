"""Where each corpus keeps its speech and its noise."""

from pathlib import Path

from data_pipelines.sources import Split
from signal_core.audio_io import find_audio
from signal_core.errors import InputError


def _files(root: str | Path, layout: str, split: Split, part: str) -> list[Path]:
    if layout != "corpus":
        raise InputError(f"unknown data.layout {layout!r}; expected corpus")
    folder = Path(root) / split / part
    files = find_audio(folder) if folder.is_dir() else []
    if not files:
        raise InputError(f"no audio in {folder}; expected ROOT/{{train,valid}}/{{speech,noise}}")
    return files


def speech_files(root: str | Path, layout: str, split: Split) -> list[Path]:
    """The clean speech of one split, sorted."""
    return _files(root, layout, split, "speech")


def noise_files(root: str | Path, layout: str, split: Split) -> list[Path]:
    """The noise of one split, sorted."""
    return _files(root, layout, split, "noise")
