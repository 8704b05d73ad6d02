"""WAV, FLAC, Ogg, MP3 and the rest of what libsndfile knows."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from signal_core.atomic import atomic_path
from signal_core.errors import InputError
from signal_core.formats.codec_limits import storable_rate
from signal_core.formats.headers import ogg_is_chained, wav_understates_length
from signal_core.formats.table import FFMPEG
from signal_core.full_scale import encode_within_full_scale, to_pcm
from signal_core.recording import BLOCK_SAMPLES, Block, Notify, Recording, RecordingInfo
from signal_core.resample import resample_blocks

# Suffixes that are not simply libsndfile's name for the container.
_CONTAINERS = {
    **{".wave": "WAV", ".bwf": "WAV", ".aif": "AIFF", ".aifc": "AIFF"},
    **{".oga": "OGG", ".opus": "OGG", ".snd": "AU", ".sph": "NIST"},
}
_FLOATS = ("FLOAT", "DOUBLE")
_PCM_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32, "ULAW": 16, "ALAW": 16}
_PCM_BITS |= {"ALAC_16": 16, "ALAC_20": 20, "ALAC_24": 24, "ALAC_32": 32}
_CODEC_RATES = {
    "OPUS": (8000, 12000, 16000, 24000, 48000),
    "MPEG_LAYER_III": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
}
_MAX_CHANNELS = {"MP3": 2, "FLAC": 8}
_MAX_WAV_BYTES = 2**32 - 2**20
_UNKNOWN_LENGTH = 2**62


class _ForwardOnly(soundfile.SoundFile):
    """soundfile seeks after every block, which is slow in a compressed file and fails in a streamed one."""

    def __init__(self, path: Path, *args: object, **kwargs: object) -> None:
        # As bytes, a name need not be valid in the locale's encoding.
        super().__init__(path if sys.platform == "win32" else os.fsencode(path), *args, **kwargs)

    def seekable(self) -> bool:
        return False


@contextlib.contextmanager
def read(path: Path, notify: Notify) -> Iterator[Recording]:
    """Opens `path`. FFmpeg gets what libsndfile cannot read whole, such as a browser's WebM named .wav."""
    try:
        # libsndfile stops an MP3 at the length that it guessed, which can be minutes early.
        file = None if path.suffix.lower() == ".mp3" else _ForwardOnly(path)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: it wants to be told the layout of a .raw.
        file = None
    with file or contextlib.nullcontext():
        if file is None or _would_stop_early(file, path):
            with FFMPEG.module.read(path, notify) as recording:
                yield recording
            return
        tags = {name: text for name, text in file.copy_metadata().items() if name != "software"}
        samples = file.frames if file.frames < _UNKNOWN_LENGTH else None
        info = RecordingInfo(
            file.samplerate, file.channels, samples, file.subtype, tags, {"container": file.format}
        )
        yield Recording(info, _blocks(file, path, notify))


def _would_stop_early(file: soundfile.SoundFile, path: Path) -> bool:
    if file.frames == 0 or file.subtype.startswith("MPEG"):
        return True
    return ogg_is_chained(path) if file.format == "OGG" else wav_understates_length(path)


def _blocks(file: soundfile.SoundFile, path: Path, notify: Notify) -> Iterator[Block]:
    dtype = "float64" if file.subtype in ("PCM_32", "DOUBLE") else "float32"
    decoded = 0
    try:
        while len(block := file.read(BLOCK_SAMPLES, dtype, always_2d=True)):
            decoded += len(block)
            yield block
    except soundfile.LibsndfileError as error:
        # libsndfile gives up at the first damage. FFmpeg finds its way back to what follows.
        with FFMPEG.module.read(path, notify) as again:
            if (again.info.sample_rate, again.info.channels) != (file.samplerate, file.channels):
                raise InputError(f"damaged near {decoded / file.samplerate:.2f} s") from error
            position = 0
            for block in again.blocks:
                position += len(block)
                if position > decoded:
                    yield block[decoded - position :]
                    decoded = position
    if decoded < file.frames < _UNKNOWN_LENGTH:
        notify(f"only {decoded / file.samplerate:.2f} of its {file.frames / file.samplerate:.2f} s decode")


def write(path: Path, info: RecordingInfo, blocks: Iterable[Block], notify: Notify) -> None:
    """Writes `blocks` in the container that the suffix names and the nearest sample format that it has."""
    container, subtype = _encoding(path.suffix.lower(), info)
    if info.channels > _MAX_CHANNELS.get(container, info.channels):
        raise InputError(
            f"{container} holds {_MAX_CHANNELS[container]} channels at most, not {info.channels}"
        )
    rate = storable_rate(info, _CODEC_RATES.get(subtype), notify)
    bits = _PCM_BITS.get(subtype)

    def encode(blocks: Iterable[Block]) -> None:
        with _ForwardOnly(partial, "w", rate, info.channels, subtype, format=container) as file:
            for name, text in info.tags.items():
                with contextlib.suppress(soundfile.LibsndfileError):  # Not every container has tags.
                    setattr(file, name, text)
            for block in blocks:
                # One long write overflows the Vorbis encoder's stack.
                for start in range(0, len(block), BLOCK_SAMPLES):
                    piece = block[start : start + BLOCK_SAMPLES]
                    # libsndfile would round down, not to the nearest step.
                    file.write(to_pcm(piece, np.int16 if bits <= 16 else np.int32, bits) if bits else piece)

    blocks = resample_blocks(blocks, info.channels, info.sample_rate or rate, rate)
    with atomic_path(path) as partial:
        partial.touch()  # Unlike libsndfile, Python says why a file cannot be made.
        try:
            if subtype in _FLOATS:
                encode(blocks)
            else:
                encode_within_full_scale(encode, blocks, partial.parent, notify)
        except soundfile.LibsndfileError as error:
            _check_room(partial)
            raise InputError(f"cannot write {path}: {error.error_string}") from error
        _check_room(partial)


def _check_room(path: Path) -> None:
    """Raises the OSError of a full disk, which libsndfile misses in an encoder's last bytes."""
    with path.open("ab") as file:
        size = file.tell()
        file.write(bytes(4096))
        file.flush()
        file.truncate(size)


def _encoding(suffix: str, info: RecordingInfo) -> tuple[str, str]:
    """libsndfile's format and subtype for a recording like `info`."""
    container = _CONTAINERS.get(suffix, suffix[1:].upper())
    source = info.sample_format
    if container == "OGG":
        return container, "OPUS" if suffix == ".opus" or source == "OPUS" else "VORBIS"
    if container == "MP3":
        return container, "MPEG_LAYER_III"
    # Block codecs such as ADPCM are not offered: they would pad the length to a whole block.
    wishes = [source] if source in _PCM_BITS or source in _FLOATS else []
    bits = 32 if source in _FLOATS else _PCM_BITS.get(source, 16)
    wishes += ["PCM_U8", "PCM_S8"] if bits == 8 else ["PCM_24"] if bits > 16 else []
    subtype = next((wish for wish in wishes if soundfile.check_format(container, wish)), "PCM_16")
    if container == "WAV":
        sample_bytes = {"FLOAT": 4, "DOUBLE": 8}.get(subtype) or _PCM_BITS[subtype] // 8
        if (info.samples or 0) * info.channels * sample_bytes > _MAX_WAV_BYTES:
            return "RF64", subtype
        if info.details.get("container") in ("WAVEX", "RF64"):
            return info.details["container"], subtype
    return container, subtype
