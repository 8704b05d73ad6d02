"""Encoding with FFmpeg's libraries. A video's picture is copied across untouched."""

import contextlib
import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from signal_core.atomic import atomic_path
from signal_core.errors import InputError
from signal_core.formats.codec_limits import storable_rate
from signal_core.formats.ffmpeg_reader import TAGS, open_container
from signal_core.full_scale import encode_within_full_scale
from signal_core.recording import BLOCK_SAMPLES, Block, Notify, RecordingInfo
from signal_core.resample import resample_blocks

# The muxer and the encoder for each suffix.
_ENCODINGS = {
    **dict.fromkeys((".m4a", ".m4b"), ("ipod", "aac")),
    **dict.fromkeys((".mp4", ".m4v"), ("mp4", "aac")),
    **dict.fromkeys((".webm", ".weba"), ("webm", "libopus")),
    **dict.fromkeys((".mkv", ".mka"), ("matroska", "flac")),
    ".mov": ("mov", "aac"),
    ".aac": ("adts", "aac"),
}
_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_BITS_PER_CHANNEL_SECOND = 96_000


def write(path: Path, info: RecordingInfo, blocks: Iterable[Block], notify: Notify) -> None:
    """Writes `blocks` in the container that the suffix names."""
    suffix = path.suffix.lower()
    muxer, codec = _ENCODINGS[suffix]
    if info.details.get("codec") == "alac" and muxer in ("ipod", "mp4", "mov"):
        codec = "alac"
    if info.channels not in _LAYOUTS:
        raise InputError(f"{suffix} holds {max(_LAYOUTS)} channels at most, not {info.channels}")
    rate = storable_rate(info, av.Codec(codec, "w").audio_rates, notify)

    def encode(blocks: Iterable[Block]) -> None:
        with av.open(f"file:{partial}", "w", format=muxer) as output, contextlib.ExitStack() as stack:
            output.metadata.update(
                {theirs: info.tags[ours] for theirs, ours in TAGS.items() if ours in info.tags}
            )
            picture: Iterable[av.Packet] | None = None
            if suffix in _VIDEO_SUFFIXES and "source" in info.details:
                picture = _copy_picture(info.details["source"], output, stack)
            # Beside a picture the sound starts when it did before, to stay in step.
            start = round(info.details["start"] * rate) if picture else 0
            sound = _encode_sound(_add_sound_track(output, codec, rate, info), blocks, start)
            if muxer == "adts":
                # ADTS cannot mark the encoder's lead-in, which would be heard as a delay.
                sound = (packet for packet in sound if (packet.pts or 0) >= 0)
            for packet in heapq.merge(sound, picture or (), key=_decode_time):
                output.mux(packet)

    blocks = resample_blocks(blocks, info.channels, info.sample_rate or rate, rate)
    with atomic_path(path) as partial:
        try:
            encode_within_full_scale(encode, blocks, partial.parent, notify)
        except av.FFmpegError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error


def _add_sound_track(output: OutputContainer, codec: str, rate: int, info: RecordingInfo) -> av.AudioStream:
    stream = output.add_stream(codec, rate, layout=_LAYOUTS[info.channels])
    assert isinstance(stream, av.AudioStream)
    encoder = stream.codec_context
    if codec in ("alac", "flac"):
        depth = "s32" if info.sample_format in ("PCM_24", "PCM_32", "FLOAT", "DOUBLE") else "s16"
        encoder.format = av.AudioFormat(depth + "p" if codec == "alac" else depth)
    else:
        same_codec = info.details.get("codec") == encoder.codec.canonical_name
        usual = info.channels * min(_BITS_PER_CHANNEL_SECOND, 4 * rate)
        encoder.bit_rate = max(usual, (same_codec and info.details["bit_rate"]) or 0)
    return stream


def _encode_sound(stream: av.AudioStream, blocks: Iterable[Block], position: int) -> Iterator[av.Packet]:
    encoder = stream.codec_context
    for block in blocks:
        for start in range(0, len(block), BLOCK_SAMPLES):
            interleaved = np.ascontiguousarray(block[start : start + BLOCK_SAMPLES], np.float32).reshape(
                1, -1
            )
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", encoder.layout.name)
            frame.sample_rate, frame.time_base = encoder.sample_rate, Fraction(1, encoder.sample_rate)
            frame.pts = position
            position += frame.samples
            yield from stream.encode(frame)
    yield from stream.encode(None)


def _copy_picture(
    source: Path, output: OutputContainer, stack: contextlib.ExitStack
) -> Iterator[av.Packet] | None:
    """The packets of the video track of `source`, addressed to a new track of `output`, if it has one."""
    container = stack.enter_context(open_container(source))
    videos = [
        video for video in container.streams.video if not video.disposition & video.disposition.attached_pic
    ]
    if not videos:
        return None
    try:
        track = output.add_stream_from_template(videos[0], opaque=True)
    except ValueError as error:
        raise InputError("the output's format cannot hold this video's picture; use .mkv, or .wav") from error
    if videos[0].codec_context.codec_tag == "hvc1":  # Apple's players refuse the default tag for HEVC.
        track.codec_context.codec_tag = "hvc1"

    def packets() -> Iterator[av.Packet]:
        for packet in container.demux(videos[0]):
            if packet.size:
                packet.stream = track
                yield packet

    return packets()


def _decode_time(packet: av.Packet) -> float:
    return float((packet.dts or packet.pts or 0) * (packet.time_base or 0))
