"""Carrying a source's other streams, chapters and tags into an output, with no decoding."""

import base64
import contextlib
import io
import struct
from collections.abc import Iterator, Mapping
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer

from signal_core.audio_io.ffmpeg import source
from signal_core.audio_io.ffmpeg.containers import Container
from signal_core.audio_io.ffmpeg.extras import is_bookkeeping, own_tags

Stream = av.stream.Stream
_IMAGE_TYPES = {"mjpeg": "jpeg"}


def can_copy(stream: Stream, original: InputContainer, container: Container) -> bool:
    if source.is_cover(stream):
        return container.covers and _muxer_takes(stream, container.muxer, with_header=False)
    if container.holds == "sound" or (stream.type == "video" and container.holds != "video"):
        return False
    if stream.type == "attachment":
        return container.muxer == "matroska"
    if is_bookkeeping(stream, original) or (
        stream.type == "data" and original.format.name != container.demuxer
    ):
        return False
    # FFmpeg's MP4 muxer would write PCM in a way that few players know.
    if source.codec_of(stream).startswith("pcm") and container.muxer in ("mp4", "3gp"):
        return False
    if container.muxer == "mxf" and stream.type != "video":  # It writes no header without a picture.
        return source.codec_of(stream) in ("pcm_s16le", "pcm_s24le")
    return _muxer_takes(stream, container.muxer, with_header=True)


def _muxer_takes(stream: Stream, muxer: str, with_header: bool) -> bool:
    taken = False
    # Closing may fail too, for want of any packet.
    with contextlib.suppress(av.FFmpegError, ValueError), av.open(io.BytesIO(), "w", format=muxer) as trial:
        copy_stream(stream, trial)
        if with_header:
            trial.start_encoding()
        taken = True
    return taken


def copy_stream(stream: Stream, output: OutputContainer) -> Stream:
    copy = output.add_stream_from_template(stream, opaque=True)
    if isinstance(stream, av.VideoStream) and isinstance(copy, av.VideoStream):
        copy.codec_context.framerate = stream.guessed_rate or stream.average_rate or Fraction(25)
        if output.format.name == "avi":  # It has no timestamps, and counts one frame a tick.
            copy.time_base = 1 / copy.codec_context.framerate
        if stream.sample_aspect_ratio:
            copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        # The tag tells apart kinds of a codec such as ProRes, and Apple's players want hvc1 for HEVC.
        family = stream.container.format.name.split(",")
        with contextlib.suppress(UnicodeError, ValueError):
            tag = stream.codec_context.codec_tag
            if (
                output.format.name in family and family[0] in ("mov", "avi") and tag != "mp4v"
            ) or tag == "hvc1":
                copy.codec_context.codec_tag = tag
    describe_like(stream, copy)
    return copy


def describe_like(stream: Stream, copy: Stream) -> None:
    copy.metadata.clear()
    copy.metadata.update(own_tags(stream.metadata))
    copy.disposition = stream.disposition.value  # type: ignore[assignment]


def cover_images(original: InputContainer) -> Iterator[tuple[Stream, str, bytes]]:
    """Each cover's stream, media type and bytes. This reads on in `original`."""
    for stream in (covers := tuple(filter(source.is_cover, original.streams))):
        packet = next(original.demux(covers))
        codec = source.codec_of(stream)
        yield stream, f"image/{_IMAGE_TYPES.get(codec, codec)}", bytes(packet)


def add_covers(original: InputContainer, output: OutputContainer) -> None:
    """For the containers that hold cover art in another way than as a stream."""
    for number, (stream, media_type, image) in enumerate(cover_images(original)):
        if output.format.name == "matroska":
            name = stream.metadata.get("filename", f"cover{number or ''}.{media_type.partition('/')[2]}")
            output.add_attachment(name, media_type, image)
        elif output.format.name == "ogg":
            # FLAC's picture block: a front cover, with no description and its size left for the reader.
            block = struct.pack(">II", 3, len(media_type)) + media_type.encode() + bytes(20)
            block += struct.pack(">I", len(image)) + image
            output.metadata.setdefault("METADATA_BLOCK_PICTURE", base64.b64encode(block).decode())


def copy_chapters(original: InputContainer, output: OutputContainer, zero: float) -> None:
    chapters = original.chapters()
    for chapter in chapters:
        ticks = round(zero / (chapter["time_base"] or 1))
        chapter["start"], chapter["end"] = max(chapter["start"] - ticks, 0), max(chapter["end"] - ticks, 0)
        chapter["metadata"] = own_tags(chapter["metadata"])
    output.set_chapters(chapters)


def copied_packets(
    original: InputContainer, copies: Mapping[int, Stream], zero: float
) -> Iterator[av.Packet]:
    """The packets of the streams in `copies`, addressed to those, with the time `zero` as their 0."""
    latest: dict[int, int] = {}
    with contextlib.suppress(av.FFmpegError):  # The sound's reader has said where the file is cut short.
        for packet in source.packets(original) if copies else ():
            if packet.size and (index := packet.stream_index) in copies:
                source.shift(packet, -zero)
                # Muxers refuse a decoding time that does not advance, which damage and joins leave.
                if packet.dts is not None and original.streams[index].type in ("audio", "video"):
                    packet.dts = latest[index] = max(packet.dts, latest.get(index, packet.dts - 1) + 1)
                    packet.pts = packet.dts if packet.pts is None else max(packet.pts, packet.dts)
                packet.stream = copies[index]
                yield packet
