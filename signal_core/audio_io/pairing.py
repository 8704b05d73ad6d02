"""Matching the recordings of two folders, by their paths within each and whatever their formats."""

import re
from collections.abc import Mapping
from pathlib import Path

from signal_core.audio_io.files import find_audio
from signal_core.errors import InputError

# EARS-WHAM! names a mixture after its reference and its SNR: 00012_-1.5dB for 00012.
_SNR_SUFFIX = re.compile(r"_-?\d+(\.\d+)?dB$")
# The DNS Challenge ends a mixture's name with its reference's number: ..._snr5_fileid_7 for clean_fileid_7.
_DNS_NAME = re.compile(r"[^/]*(fileid_\d+)$")


def list_by_name(folder: Path) -> dict[str, Path]:
    """The audio files under `folder`, by relative path without the suffix."""
    listing: dict[str, Path] = {}
    for path in find_audio(folder):
        name = name_in(folder, path)
        if name in listing:
            raise InputError(f"{listing[name]} and {path} differ only in suffix, so neither can be paired")
        listing[name] = path
    if not listing:
        raise InputError(f"{folder}: no audio files")
    return listing


def name_in(folder: Path, path: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()


def reference_name(name: str, references: Mapping[str, Path]) -> str:
    """The name of the reference for the recording `name`, if there is one."""
    candidates = name, _SNR_SUFFIX.sub("", name), _DNS_NAME.sub(r"clean_\1", name)
    return next((candidate for candidate in candidates if candidate in references), name)


def named_as(references: Mapping[str, Path], listing: Mapping[str, Path]) -> dict[str, Path]:
    """`listing`, with each recording under its reference's name unless another has that."""
    renamed: dict[str, Path] = {}
    for name, path in listing.items():
        short = reference_name(name, references)
        renamed[name if short in listing or short in renamed else short] = path
    return renamed
