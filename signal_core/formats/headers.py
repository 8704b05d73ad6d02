"""Signs that a header tells less than the whole story, so that a decoder would stop early or run on."""

import os
import re
import struct
from pathlib import Path

_MAX_OGG_PAGE = 65_307
_MAX_WAV_CHUNKS = 64
_MP3_KILOBITS = {
    "MPEG-1": (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    "MPEG-2": (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}


def wav_understates_length(path: Path) -> bool:
    """Whether samples go on past the data chunk's stated end, as when a recorder died or passed 4 GB."""
    with path.open("rb") as file:
        if not re.fullmatch(rb"RIFF....WAVE", file.read(12), re.DOTALL):
            return False
        for _ in range(_MAX_WAV_CHUNKS):
            name, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
            file.seek(size, os.SEEK_CUR)
            if name == b"data":
                rest = file.read(1 << 16)
                another_chunk = re.match(rb"\0?([\w ]{4}|ID3|TAG)", rest)
                return len(rest) > 16 and any(rest) and not another_chunk
            file.seek(size % 2, os.SEEK_CUR)
    return False


def ogg_is_chained(path: Path) -> bool:
    """Whether an Ogg file ends in another stream than it starts with, as joined files and radio rips do."""
    with path.open("rb") as file:
        first = file.read(18)
        file.seek(max(path.stat().st_size - _MAX_OGG_PAGE, 0))
        serial_numbers = re.findall(rb"OggS\0.{9}(.{4})", file.read(), re.DOTALL)
    return bool(serial_numbers) and serial_numbers[-1] != first[14:]


def mp3_frame_is_cut(frame: bytes, sample_rate: int) -> bool:
    """Whether a Layer III frame is shorter than its header says. A decoder would make up the rest."""
    if len(frame) < 4:
        return True
    version, samples = ("MPEG-1", 1152) if sample_rate >= 32_000 else ("MPEG-2", 576)
    is_frame = frame[0] == 0xFF and frame[1] & 0xE6 == 0xE2
    return is_frame and len(frame) < samples * 125 * _MP3_KILOBITS[version][frame[2] >> 4] // sample_rate
