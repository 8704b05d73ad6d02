"""Encoding one sound track."""

import contextlib
import dataclasses
import functools
import itertools
import struct
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from signal_core.audio_io import sndfile
from signal_core.audio_io.ffmpeg import layouts, source
from signal_core.audio_io.pcm import to_pcm
from signal_core.audio_io.recording import BLOCK_SAMPLES, Block
from signal_core.errors import InputError

ENCODERS = {"opus": "libopus", "mp3": "libmp3lame"}
_MP3_STEADY_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256, 320)
# For each count of channels, which of FFmpeg's goes in each of Vorbis's places.
_VORBIS_ORDERS = {3: "021", 5: "02134", 6: "021453", 7: "0215643", 8: "02167453"}


@dataclasses.dataclass(frozen=True)
class Encoding:
    """`bits` is the depth of integer samples, and None for floats. `bit_rate` is None if nothing is lost."""

    codec: str
    rate: int
    layout: str
    bits: int | None = None
    bit_rate: int | None = None


def add_track(
    output: OutputContainer,
    encoding: Encoding,
    blocks: Iterable[Block],
    start: float,
    stack: contextlib.ExitStack,
    scratch: Path | None = None,
) -> tuple[av.stream.Stream, Iterator[av.Packet]]:
    """A new stream of `output`, and its packets from `start` seconds on."""
    if encoding.codec == "vorbis":
        return _add_vorbis(output, encoding, blocks, start, stack, scratch)
    stream = output.add_stream(ENCODERS.get(encoding.codec, encoding.codec), encoding.rate)
    assert isinstance(stream, av.AudioStream)
    encoder = stream.codec_context
    encoder.layout, encoder.time_base = av.AudioLayout(encoding.layout), Fraction(1, encoding.rate)
    integers = "s16" if encoding.bits and encoding.bits <= 16 else "s32"
    wanted = integers if encoding.bits else "flt"
    encoder.format = min(encoder.codec.audio_formats or (), key=lambda offer: offer.packed.name != wanted)
    if encoding.bit_rate:
        encoder.bit_rate = encoding.bit_rate
    if encoding.codec == "mp3" and (encoding.bit_rate or 0) / 1000 not in _MP3_STEADY_KILOBITS:
        encoder.options["abr"] = "1"
    if encoding.codec == "opus" and encoder.layout.nb_channels > 2:
        family = 2 if "ambisonic" in encoding.layout else 1 if layouts.names(encoder.layout) else 255
        encoder.options["mapping_family"] = str(family)

    def packets(blocks: Iterable[Block]) -> Iterator[av.Packet]:
        position = round(start * encoding.rate)
        for block in blocks:
            for first in range(0, len(block), BLOCK_SAMPLES):
                samples = block[first : first + BLOCK_SAMPLES].reshape(1, -1)
                if encoding.bits:
                    kind, samples = integers, to_pcm(samples, f"int{integers[1:]}", encoding.bits)
                else:
                    kind = "dbl" if samples.dtype == np.float64 else "flt"
                    samples = samples.astype(np.float64 if kind == "dbl" else np.float32, order="C")
                frame = av.AudioFrame.from_ndarray(samples, kind, encoder.layout)
                frame.sample_rate, frame.time_base, frame.pts = encoding.rate, encoder.time_base, position
                position += frame.samples
                yield from stream.encode(frame)
        yield from stream.encode(None)

    if encoding.codec != "mp3":
        return stream, packets(blocks)
    # PyAV 19.2 fails to flush LAME at a steady bit rate, so silence pushes the last frames out.
    counted, silence = _Counted(blocks), np.zeros((1152, encoder.layout.nb_channels), np.float32)
    endless = packets(itertools.chain(counted, itertools.repeat(silence)))
    return stream, _trimmed_mp3(endless, round(start * encoding.rate), counted)


class _Counted(Iterable[Block]):
    """`samples` is how many have been taken from `blocks` so far."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks, self.samples = blocks, 0

    def __iter__(self) -> Iterator[Block]:
        for block in self._blocks:
            self.samples += len(block)
            yield block


def _trimmed_mp3(packets: Iterator[av.Packet], start: int, sound: _Counted) -> Iterator[av.Packet]:
    """Up to the end of `sound`. The muxer looks for the whole lead-in in the first packet alone."""
    first = next(packets)
    skips = first.get_sidedata("skip_samples")
    for packet in itertools.chain([first], packets):
        time, length = (packet.pts or 0) - start, packet.duration or 0
        # An encoder lags its input, so no packet reaches the count until that is final.
        excess = time + length - sound.samples
        if time < 0 or excess >= 0:
            _skip(packet, skips, -time if packet is first else 0, max(excess, 0))
        yield packet
        if excess >= 0:
            return


def _skip(packet: av.Packet, skips: av.packet.PacketSideData, at_start: int, at_end: int) -> None:
    """Marks samples for a decoder to drop. `skips` is any such mark, since PyAV cannot make a new one."""
    skips.update(struct.pack("<IIH", at_start, at_end, 0))
    packet.set_sidedata(skips)
    packet.duration = (packet.duration or 0) - at_end


def _add_vorbis(
    output: OutputContainer,
    encoding: Encoding,
    blocks: Iterable[Block],
    start: float,
    stack: contextlib.ExitStack,
    scratch: Path | None,
) -> tuple[av.stream.Stream, Iterator[av.Packet]]:
    """PyAV comes without libvorbis, so libsndfile encodes the track, and FFmpeg copies its packets."""
    channels = av.AudioLayout(encoding.layout).nb_channels
    counted = _Counted(layouts.reordered(blocks, [*map(int, _VORBIS_ORDERS.get(channels, ""))]))
    file = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    compression = _vorbis_compression(encoding.rate, channels, encoding.bit_rate)
    sndfile.encode(file, counted, encoding.rate, channels, "OGG", "VORBIS", compression)
    file.seek(0)
    encoded = stack.enter_context(source.open_container(file))
    stream = output.add_stream_from_template(encoded.streams.audio[0], opaque=True)

    def packets() -> Iterator[av.Packet]:
        for packet in encoded.demux():
            if packet.size:
                # In a file of one page, FFmpeg drops too much: it counts the silent first packet.
                if packet.has_sidedata("skip_samples"):
                    excess = (packet.pts or 0) + (packet.duration or 0) - counted.samples
                    _skip(packet, packet.get_sidedata("skip_samples"), 0, max(excess, 0))
                source.shift(packet, start)
                packet.stream = stream
                yield packet

    return stream, packets()


@functools.cache
def _vorbis_compression(rate: int, channels: int, bit_rate: int | None) -> float:
    """libsndfile takes a quality and no bit rate, so each quality's nominal rate is read from its header."""
    nominal = {}
    for tenths in range(11):
        with tempfile.TemporaryFile() as file, contextlib.suppress(InputError):
            sndfile.encode(file, [np.zeros((1, channels))], rate, channels, "OGG", "VORBIS", tenths / 10)
            file.seek(48)
            nominal[tenths / 10] = int.from_bytes(file.read(4), "little", signed=True)
    known = [level for level in nominal if nominal[level] > 0]
    return min(known, key=lambda level: abs(nominal[level] - bit_rate)) if bit_rate and known else 0.6


def without_lead_in(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """For a container that would play an encoder's lead-in as a delay."""
    kept = itertools.dropwhile(lambda packet: (packet.pts or 0) + (packet.duration or 0) / 2 < 0, packets)
    lead = None
    for packet in kept:
        lead = source.seconds(packet) or 0 if lead is None else lead
        source.shift(packet, -lead)
        yield packet
