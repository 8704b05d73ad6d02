"""Which module reads and writes which suffix."""

import dataclasses
import importlib
from pathlib import Path
from typing import cast

from signal_core.recording import FormatModule


@dataclasses.dataclass(frozen=True)
class Format:
    """One row of the table.

    Attributes:
      module_name: A `FormatModule`. It is imported on first use, to keep start-up short.
      writable: False for a format that is only read.
      audio: False for a format of radio signals, which a search for speech passes over.
      companions: The suffixes of the other files that make up one recording.
    """

    module_name: str
    writable: bool = True
    audio: bool = True
    companions: tuple[str, ...] = ()

    @property
    def module(self) -> FormatModule:
        return cast(FormatModule, importlib.import_module(self.module_name))


SNDFILE = Format("signal_core.formats.sndfile")
FFMPEG = Format("signal_core.formats.ffmpeg")
_SNDFILE_READ_ONLY = dataclasses.replace(SNDFILE, writable=False)
_FFMPEG_READ_ONLY = dataclasses.replace(FFMPEG, writable=False)
_SIGMF = Format("signal_core.formats.sigmf", audio=False)
_SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")

FORMATS: dict[str, Format] = {
    **dict.fromkeys((".wav", ".wave", ".bwf", ".rf64", ".w64", ".aiff", ".aif", ".aifc"), SNDFILE),
    **dict.fromkeys((".flac", ".ogg", ".oga", ".opus", ".mp3", ".caf", ".au", ".snd", ".sph"), SNDFILE),
    **dict.fromkeys((".nist", ".voc", ".ircam", ".paf", ".pvf", ".svx", ".avr"), _SNDFILE_READ_ONLY),
    **dict.fromkeys((".m4a", ".m4b", ".aac", ".webm", ".weba", ".mka"), FFMPEG),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".mkv"), FFMPEG),
    **dict.fromkeys((".wma", ".amr", ".ac3", ".wv", ".ape", ".3gp", ".avi", ".wmv"), _FFMPEG_READ_ONLY),
    **dict.fromkeys((".flv", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".mp2"), _FFMPEG_READ_ONLY),
    ".npy": Format("signal_core.formats.npy", audio=False),
    ".sigmf": _SIGMF,
    **dict.fromkeys(_SIGMF_PAIR, dataclasses.replace(_SIGMF, companions=_SIGMF_PAIR)),
}


def format_of(path: Path) -> Format:
    """The row for `path`. An unknown suffix goes to libsndfile, which looks at the contents."""
    return FORMATS.get(path.suffix.lower(), _SNDFILE_READ_ONLY)


def files_of(path: Path) -> list[Path]:
    """`path` and the other files that make up the same recording."""
    return [path, *(path.with_suffix(suffix) for suffix in format_of(path).companions)]
