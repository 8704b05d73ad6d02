"""Runs any model over any length, in a few fixed shapes and with one chunk on each core."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from jaxtyping import Inexact, Int

from enhancer import limits
from enhancer.chunks import SHORT_DIVISOR, Chunk, ChunkPlan, cut, join
from enhancer.rows import Row, Rows, SpeechRows
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.recording import Block

Batch = Inexact[np.ndarray, "batch samples"]
Network = Callable[[Batch, int, Int[np.ndarray, " batch"]], Batch]

# One thread cuts and joins for all of them, and would not keep up with more.
_MAX_WORKERS = 16
_READ_AHEAD_BYTES = 64 << 20


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_WORKERS)


class Chunker:
    """Knows a model by its InputSpec alone. The calling thread reads and writes while the workers compute.

    Args:
      spec: What the model takes.
      network: `network(waveform, sample_rate, lengths)`, safe to call from several threads.
      one_shape: Pad short input to a whole chunk, so that no length needs a program of its own. That suits a
        process that handles one recording; a second shape pays off over many short ones.
    """

    def __init__(self, spec: InputSpec, network: Network, one_shape: bool = False) -> None:
        self.spec = spec
        self._network = network
        self._one_shape = one_shape
        self._workers = worker_count()
        self._pool = ThreadPoolExecutor(self._workers, "enhancer")

    def plan(self, sample_rate: float | None, channels: int) -> ChunkPlan:
        """How a recording would be cut. Refuses one that is past the limits."""
        limits.check_channels(channels)
        return ChunkPlan.of(self.spec, limits.model_rate(self.spec, sample_rate), channels)

    def stream(
        self, blocks: Iterable[Block], sample_rate: float | None, channels: int, limit_db: float | None = None
    ) -> Iterator[Block]:
        """Enhances finite `blocks` of any size, holding only a few chunks at a time."""
        plan = self.plan(sample_rate, channels)
        dry = limits.share_of_input(limit_db)
        if dry == 1:
            return iter(blocks)
        return join(
            self._enhanced(cut(blocks, plan), plan, limits.model_rate(self.spec, sample_rate), dry), plan
        )

    def batch(
        self, clips: Sequence[Block], sample_rate: float | None, size: int, limit_db: float | None = None
    ) -> list[Block]:
        """Enhances clips of one dtype, `size` channels at a time. Each must fit a `size`th of a chunk."""
        length = self.plan(sample_rate, 1).part(size)
        rate = limits.model_rate(self.spec, sample_rate)
        prepared = [self._rows(clip, rate) for clip in clips]
        inputs = [row for rows in prepared for row in rows.inputs]
        runs = [
            self._pool.submit(self._run, inputs[start : start + size], (size, length), rate)
            for start in range(0, len(inputs), size)
        ]
        outputs = (row for run in runs for row in run.result())
        dry = limits.share_of_input(limit_db)
        return [_finish(rows, [next(outputs) for _ in rows.inputs], dry) for rows in prepared]

    def _enhanced(self, chunks: Iterable[Chunk], plan: ChunkPlan, rate: int, dry: float) -> Iterator[Chunk]:
        short = plan.length if self._one_shape else plan.part(SHORT_DIVISOR)
        running: collections.deque[tuple[Chunk, Rows, list[Future[list[Row]]]]] = collections.deque()

        def oldest() -> Chunk:
            chunk, rows, runs = running.popleft()
            return chunk._replace(audio=_finish(rows, [run.result()[0] for run in runs], dry))

        try:
            for chunk in chunks:
                rows = self._rows(chunk.audio, rate)
                shape = (1, short if len(chunk.audio) <= short else plan.length)
                running.append(
                    (chunk, rows, [self._pool.submit(self._run, [r], shape, rate) for r in rows.inputs])
                )
                # Enough to keep the workers busy while the caller is away, unless chunks are huge.
                ahead = min(2 * self._workers, _READ_AHEAD_BYTES // chunk.audio.nbytes)
                if len(running) > max(ahead, self._workers // chunk.audio.shape[1]):
                    yield oldest()
            while running:
                yield oldest()
        finally:
            for _, _, runs in running:
                for run in runs:
                    run.cancel()

    def _rows(self, audio: Block, rate: int) -> Rows:
        return SpeechRows(audio, rate) if self.spec.domain == "speech" else Rows(audio)

    def _run(self, rows: Sequence[Row], shape: tuple[int, int], rate: int) -> list[Row]:
        dtype = np.complex64 if np.iscomplexobj(rows[0]) else np.float32
        lengths = np.full(shape[0], shape[1], np.int32)
        if shape == (1, len(rows[0])):
            waveform = np.ascontiguousarray(rows[0], dtype)[None]
        else:
            waveform = np.zeros(shape, dtype)
            for index, row in enumerate(rows):
                waveform[index, : len(row)] = row
                lengths[index] = len(row)
        output = self._network(waveform, rate, lengths)
        return [output[index, : len(row)] for index, row in enumerate(rows)]


def _finish(rows: Rows, outputs: Sequence[Row], dry: float) -> Block:
    audio = rows.restore(outputs)
    if not np.isfinite(audio).all():
        raise InputError("the model's output is not finite; its weights may have diverged")
    if dry:
        audio *= 1 - dry
        audio += dry * rows.audio
    return audio
