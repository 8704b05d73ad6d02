"""From decoded frames to blocks of one form, with each sample at the time that its timestamp gives."""

import collections
import contextlib
import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
import numpy as np

from signal_core.audio_io.recording import BLOCK_SAMPLES, Block, Notify
from signal_core.errors import InputError

# An error that does not last this long is the muxer's rounding, or one damaged timestamp.
_LASTING_SECONDS = 0.15
# Past the first of these the sound is stretched, and past the second it is padded or cut.
_DRIFT_SECONDS, _STEP_SECONDS = 0.004, 0.009
# FFmpeg makes a gap's silence all at once, so longer gaps are kept from it.
_LONG_GAP_SECONDS = 1.0
_LONGEST_GAP_SECONDS = 24 * 3600


class Form(NamedTuple):
    rate: int
    layout: av.AudioLayout
    precise: bool  # Whether the samples need double precision.


class Timed(NamedTuple):
    frame: av.AudioFrame
    time: float | None  # None: straight after the frame before.


def _steadied(frames: Iterable[Timed], notify: Notify) -> Iterator[tuple[int, av.AudioFrame, float]]:
    """Each frame's run, the frame, and its time from the first. A run has one form and no long gap."""
    waiting: collections.deque[tuple[av.AudioFrame, float, float]] = collections.deque()
    heard = lag = steady_lag = 0.0  # Seconds of sound so far, and how far the clock is ahead of that.
    form: tuple[str, str, int] | None = None
    run, first_time, gaps = 0, None, []
    for timed in itertools.chain(frames, [None]):
        if timed:
            if timed.time is not None:
                first_time = timed.time - heard if first_time is None else first_time
                lag = timed.time - first_time - heard
            waiting.append((timed.frame, heard, lag))
            heard += timed.frame.samples / timed.frame.sample_rate
        while waiting and (not timed or waiting[-1][1] - waiting[0][1] > _LASTING_SECONDS):
            step = waiting[0][2] - steady_lag
            if abs(step) > _DRIFT_SECONDS:
                step = min((later - steady_lag for _, _, later in waiting), key=abs)
            frame, start, _ = waiting.popleft()
            if step > _LONGEST_GAP_SECONDS:
                raise InputError(f"its timestamps are damaged: they jump {step / 3600:.0f} hours")
            if step > 2 * _STEP_SECONDS:
                gaps.append(start + steady_lag)
            steady_lag += step
            previous, form = form, (frame.format.name, frame.layout.name, frame.sample_rate)
            run += form != previous or step > _LONG_GAP_SECONDS
            yield run, frame, start + steady_lag
    if gaps:
        notify(f"silence fills what is damaged or missing, first at {gaps[0]:.2f} s")


def to_blocks(frames: Iterable[Timed], form: Form, block_samples: int, notify: Notify) -> Iterator[Block]:
    channels, position = form.layout.nb_channels, 0
    for _, run in itertools.groupby(_steadied(frames, notify), lambda item: item[0]):
        _, first, start = head = next(run)
        if start - position / form.rate > _DRIFT_SECONDS:
            while (gap := round(start * form.rate) - position) > 0:
                position += min(gap, BLOCK_SAMPLES)
                yield np.zeros((min(gap, BLOCK_SAMPLES), channels), float if form.precise else np.float32)
        if first.sample_rate > form.rate or first.layout.nb_channels > channels:
            notify(
                f"a part from {start:.2f} s is reduced to the {form.rate} Hz {form.layout.name} of the rest"
            )
        graph, pushed = _converter(first, form, block_samples), 0.0
        time_base = Fraction(1, first.sample_rate)
        for _, frame, time in itertools.chain([head], run, [(0, None, 0.0)]):
            if frame is not None:
                frame.pts, frame.time_base = round((time - start) * frame.sample_rate), time_base
            graph.push(frame)
            # Asking costs as much as decoding a frame, so it waits until a block may be ready.
            if frame is None or (time - pushed) * form.rate >= block_samples:
                pushed = time
                with contextlib.suppress(av.BlockingIOError, av.EOFError):
                    while isinstance(converted := graph.pull(), av.AudioFrame):
                        position += converted.samples
                        yield np.array(converted.to_ndarray()).reshape(-1, channels)


def _converter(first: av.AudioFrame, form: Form, block_samples: int) -> av.filter.Graph:
    settings = f"{form.rate}:osf={'dbl' if form.precise else 'flt'}"
    settings += f":min_comp={_DRIFT_SECONDS}:min_hard_comp={_STEP_SECONDS}:max_soft_comp={_STEP_SECONDS}"
    if first.layout != form.layout:
        # Mono goes to both sides at its own level, and a mix to fewer channels stays within full scale.
        widening = (first.layout.nb_channels, form.layout.nb_channels) == (1, 2)
        settings += f":ochl={form.layout.name}:" + (f"rmvol={2**0.5}" if widening else "rematrix_maxval=1")
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add(
        "abuffer",
        sample_rate=str(first.sample_rate),
        sample_fmt=first.format.name,
        channel_layout=first.layout.name,
        time_base=f"1/{first.sample_rate}",
    )
    graph.link_nodes(source, graph.add("aresample", settings), graph.add("abuffersink")).configure()
    graph.set_audio_frame_size(block_samples)
    return graph
