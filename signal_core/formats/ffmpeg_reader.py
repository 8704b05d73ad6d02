"""Decoding with FFmpeg's libraries."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from signal_core.errors import InputError
from signal_core.recording import BLOCK_SAMPLES, Block, Notify, Recording, RecordingInfo

# FFmpeg's name for each tag, and libsndfile's.
TAGS = {name: name for name in ("title", "artist", "album", "comment", "date", "genre", "copyright")}
TAGS["track"] = "tracknumber"

# Left to itself, FFmpeg also follows playlists to other files and to the network.
_DEMUXERS = "mov,matroska,aac,mp3,ogg,wav,w64,aiff,caf,flac,asf,amr,ac3,eac3,wv,ape,avi,flv,mpeg,mpegts"
_SAMPLE_FORMATS = {
    **{"pcm_u8": "PCM_U8", "pcm_s24": "PCM_24", "pcm_s32": "PCM_32", "pcm_f32": "FLOAT", "pcm_f64": "DOUBLE"},
    **{"pcm_mulaw": "ULAW", "pcm_alaw": "ALAW", "opus": "OPUS"},
}


def open_container(path: Path) -> InputContainer:
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
    return av.open(f"file:{path}", container_options=options)


@contextlib.contextmanager
def read(path: Path, notify: Notify) -> Iterator[Recording]:
    """Opens the main sound track of `path`."""
    try:
        container = open_container(path)
    except av.FFmpegError as error:
        raise InputError("not audio in a known format, or its header is damaged") from error
    with container:
        if not container.streams.audio:
            raise InputError("has no sound track")
        stream = container.streams.best("audio") or container.streams.audio[0]
        frames = _frames(container, stream, notify)
        # Headers can be wrong about the rate and channels (HE-AAC's often are). A decoded frame is not.
        first = next(frames, None)
        if first is None:
            raise InputError("holds no samples")
        if len(container.streams.audio) > 1:
            notify(f"has {len(container.streams.audio)} sound tracks; only the main one is used")
        metadata = {name.lower(): text for name, text in (stream.metadata | container.metadata).items()}
        info = RecordingInfo(
            first.sample_rate,
            first.layout.nb_channels,
            container.duration and container.duration * first.sample_rate // av.time_base,
            _sample_format(stream.codec_context.codec.canonical_name, first),
            {ours: metadata[theirs] for theirs, ours in TAGS.items() if theirs in metadata},
            {
                "source": path,
                "start": first.time or 0.0,
                "layout": first.layout.name,
                "codec": stream.codec_context.codec.canonical_name,
                "bit_rate": stream.codec_context.bit_rate,
            },
        )
        yield Recording(info, _blocks(itertools.chain([first], frames), first))


def _sample_format(codec: str, frame: av.AudioFrame) -> str:
    if codec in ("alac", "flac", "wavpack", "ape") and frame.format.bits > 16:
        return "PCM_24"
    return _SAMPLE_FORMATS.get(codec.removesuffix("le").removesuffix("be"), "PCM_16")


def _frames(container: InputContainer, stream: av.AudioStream, notify: Notify) -> Iterator[av.AudioFrame]:
    """Every frame that decodes. A damaged packet in mid-file becomes silence, so the rest keeps its time."""
    lost = 0
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                lost += 1
                continue
            for frame in frames:
                if lost:
                    notify(f"damaged near {frame.time or 0:.2f} s; silence fills the gap")
                    yield from itertools.repeat(_silence_like(frame), lost)
                    lost = 0
                yield frame
    except av.FFmpegError:
        lost += 1
    if lost:
        notify("cut short: its end does not decode")


def _silence_like(frame: av.AudioFrame) -> av.AudioFrame:
    silence = av.AudioFrame(frame.format.name, frame.layout.name, frame.samples)
    silence.sample_rate = frame.sample_rate
    for plane in silence.planes:
        plane.update(bytes(plane.buffer_size))
    return silence


def _blocks(frames: Iterable[av.AudioFrame], first: av.AudioFrame) -> Iterator[Block]:
    """Float blocks with the rate and channels of `first`, which broadcasts and calls change in mid-stream."""
    for _, run in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        converter = av.AudioResampler("flt", first.layout, first.sample_rate, frame_size=BLOCK_SAMPLES)
        for frame in itertools.chain(run, [None]):
            for converted in converter.resample(frame):
                yield np.array(converted.to_ndarray()).reshape(-1, first.layout.nb_channels)
