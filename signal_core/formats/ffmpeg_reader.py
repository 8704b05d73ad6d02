"""Decoding with FFmpeg's libraries."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from signal_core.errors import InputError
from signal_core.formats.headers import mp3_frame_is_cut, wav_understates_length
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
# Before version 19, PyAV refuses a whole file over one tag that is not UTF-8.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# A shorter step in the timestamps is jitter, and a longer one a clock that was reset.
_SHORTEST_GAP, _LONGEST_GAP = 0.1, 60.0


def open_container(path: Path) -> InputContainer:
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
    if wav_understates_length(path):
        options["ignore_length"] = "1"
    return av.open(f"file:{path}", container_options=options, **_LENIENT_TAGS)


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
        assert isinstance(stream, av.AudioStream)
        if stream.codec_context is None:
            raise InputError("its sound is in a codec that FFmpeg does not know")
        frames = _frames(container, stream, notify)
        # Headers can be wrong about the rate and channels (HE-AAC's often are). A decoded frame is not.
        first = next(frames, None)
        if first is None:
            raise InputError("holds no samples")
        if len(container.streams.audio) > 1:
            notify(f"has {len(container.streams.audio)} sound tracks; only the main one is used")
        metadata = {
            name.lower(): text.encode(errors="replace").decode()
            for name, text in (stream.metadata | container.metadata).items()
        }
        info = RecordingInfo(
            first.sample_rate,
            first.layout.nb_channels,
            container.duration and container.duration * first.sample_rate // av.time_base,
            _sample_format(stream.codec_context.codec.canonical_name, first),
            {ours: metadata[theirs] for theirs, ours in TAGS.items() if theirs in metadata},
            {
                "source": path,
                "start": first.time or 0.0,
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
    """Every frame that decodes, with silence where some are missing, so that the rest keep their time."""
    decoder = stream.codec_context
    lost = False
    expected = None
    gaps = []
    try:
        for packet in container.demux(stream):
            if (
                packet.size
                and decoder.name.startswith("mp3")
                and mp3_frame_is_cut(bytes(packet), decoder.sample_rate or 1)
            ):
                lost = True
                continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                lost = True
                continue
            for frame in frames:
                time = (expected or 0.0) if frame.time is None else frame.time
                gap = 0.0 if expected is None else time - expected
                # The FLAC parser skips damage without an error, but its timestamps are exact.
                if (0.002 if lost or container.format.name == "flac" else _SHORTEST_GAP) < gap < _LONGEST_GAP:
                    gaps.append(time - gap)
                    yield _silence(round(gap * frame.sample_rate), frame)
                lost, expected = False, time + frame.samples / frame.sample_rate
                yield frame
    except av.FFmpegError:
        lost = True
    if gaps:
        notify(f"silence fills what is damaged or missing, first at {gaps[0]:.2f} s")
    if lost and expected is not None:
        notify(f"cut short: nothing decodes after {expected:.2f} s")


def _silence(samples: int, like: av.AudioFrame) -> av.AudioFrame:
    zeros = np.zeros((1, samples * like.layout.nb_channels), np.int16)
    silence = av.AudioFrame.from_ndarray(zeros, "s16", like.layout.name)
    silence.sample_rate = like.sample_rate
    return silence


def _blocks(frames: Iterable[av.AudioFrame], first: av.AudioFrame) -> Iterator[Block]:
    """Float blocks with the rate and channels of `first`, which broadcasts and calls change in mid-stream."""
    try:
        for _, run in itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
            converter = av.AudioResampler("flt", first.layout, first.sample_rate, frame_size=BLOCK_SAMPLES)
            for frame in itertools.chain(run, [None]):
                for converted in converter.resample(frame):
                    yield np.array(converted.to_ndarray()).reshape(-1, first.layout.nb_channels)
    except av.FFmpegError as error:
        raise InputError(f"its sound does not decode: {error.strerror}") from error
