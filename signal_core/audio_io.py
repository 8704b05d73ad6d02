"""Finding, reading and writing recordings, whole or as streams, in any format of the table."""

import contextlib
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float

from signal_core.errors import InputError
from signal_core.formats.table import FORMATS, format_of
from signal_core.recording import Block, Notify, Recording, RecordingInfo

AUDIO_SUFFIXES = frozenset(suffix for suffix, row in FORMATS.items() if row.audio)


def find_audio(
    folder: str | os.PathLike[str],
    suffixes: Collection[str] = AUDIO_SUFFIXES,
    unreadable: dict[Path, str] | None = None,
) -> list[Path]:
    """The files under `folder` that have one of `suffixes`, sorted.

    Hidden files and folders are left out. Links to folders are followed, unless they lead back up. A folder
    that cannot be listed is an error, or is entered in `unreadable` with the cause if that is given.
    """

    def walk(parent: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := parent.resolve()) in above:
            return
        try:
            paths = [(parent / entry.name, os.path.isdir(entry)) for entry in os.scandir(parent)]  # noqa: PTH112
        except OSError as error:
            if unreadable is None or not above:
                raise InputError(f"{parent}: {error.strerror}") from error
            unreadable[parent] = str(error.strerror)
            return
        for path, is_folder in paths:
            if path.name.startswith("."):
                continue
            if is_folder:
                yield from walk(path, above | {real})
            elif path.suffix.lower() in suffixes:
                yield path

    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    return sorted(walk(Path(folder), frozenset()))


def open_recording(path: Path, notify: Notify) -> contextlib.AbstractContextManager[Recording]:
    """Opens `path` for streaming. Errors and notices give the cause; the caller names the file."""
    if not path.is_file():
        raise InputError("not a regular file" if path.exists() else "no such file")
    if not os.access(path, os.R_OK):
        raise InputError("permission denied")
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    return format_of(path).module.read(path, notify)


def check_writable_suffix(path: Path) -> None:
    if not format_of(path).writable:
        choices = " ".join(suffix for suffix, row in FORMATS.items() if row.writable)
        raise InputError(f"cannot write {path}: its suffix must be one of {choices}")


def write_recording(path: Path, info: RecordingInfo, blocks: Iterable[Block], notify: Notify) -> None:
    """Streams `blocks` to `path` atomically, in the format that the suffix names."""
    check_writable_suffix(path)
    format_of(path).module.write(path, info, blocks, notify)


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[Notify]:
    """Puts `path` in front of errors, and of notices, which become warnings."""
    try:
        yield lambda notice: warnings.warn(f"{path}: {notice}", stacklevel=2)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_audio(path: str | os.PathLike[str]) -> tuple[Float[np.ndarray, "samples channels"], int]:
    """The float32 samples of a file, and its rate."""
    with naming(path) as notify, open_recording(Path(path), notify) as recording:
        blocks = list(recording.blocks)
        if not blocks:
            raise InputError("holds no samples")
        if recording.info.sample_rate is None or np.iscomplexobj(blocks[0]):
            raise InputError("holds a radio signal, not audio")
        return np.concatenate(blocks, dtype=np.float32), round(recording.info.sample_rate)


def write_audio(
    path: str | os.PathLike[str],
    audio: Float[np.ndarray, "samples *channels"],
    rate: int,
    sample_format: str = "PCM_16",
) -> None:
    """Writes `audio` atomically. If it passes full scale and the format is not float, it is scaled to fit."""
    block = np.asarray(audio)
    block = block[:, None] if block.ndim == 1 else block
    with naming(path) as notify:
        if not np.isfinite(block).all():
            raise InputError("the samples to write are not all finite")
        write_recording(
            Path(path), RecordingInfo(rate, block.shape[1], len(block), sample_format), [block], notify
        )
