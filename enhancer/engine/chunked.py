"""The engine for models that look ahead: any length, in a few fixed shapes, with a chunk on each core."""

import collections
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from jaxtyping import Inexact, Int

from enhancer.engine.channels import Channels, Row
from enhancer.engine.overlap import Chunk, ChunkPlan, Cutter, Joiner
from enhancer.engine.policy import Policy
from signal_core.audio_io.recording import Block
from signal_core.errors import InputError
from signal_core.parallel import core_count

Batch = Inexact[np.ndarray, "batch samples"]
Network = Callable[[Batch, int, Int[np.ndarray, " batch"]], Batch]
# The outputs of the batch that a row is in, and its place among them.
Started = tuple[Future[list[Row]], int]

# One thread cuts and joins for all of them, and would not keep up with more.
_MAX_WORKERS = 16
_READ_AHEAD_SAMPLES = 16 << 20


def worker_count() -> int:
    return min(core_count(), _MAX_WORKERS)


class Runner:
    """Pads rows to the first of `lengths` that holds them, and runs them in `pool`, `size` at a time.

    `network(waveform, sample_rate, lengths)` must be safe to call from several threads.
    """

    def __init__(
        self, network: Network, pool: ThreadPoolExecutor, rate: int, lengths: Sequence[int], size: int = 1
    ) -> None:
        self.rate, self.size = rate, size
        self._network, self._pool, self._lengths = network, pool, lengths
        self._rows: list[Row] = []
        self._outputs: Future[list[Row]] = Future()

    def start(self, row: Row, chunk_samples: int) -> Started:
        """The chunk's length picks the shape, so that cutting out a silence needs no other program."""
        started = self._outputs, len(self._rows)
        self._rows.append(row)
        self._length = next(length for length in self._lengths if length >= chunk_samples)
        if len(self._rows) == self.size:
            self.dispatch()
        return started

    def result(self, started: Started) -> Row:
        batch, place = started
        if batch is self._outputs:
            self.dispatch()
        return batch.result()[place]

    def dispatch(self) -> None:
        """Runs the rows that are waiting for their batch to fill."""
        if self._rows:
            self._pool.submit(self._run, self._rows, self._length, self._outputs)
            self._rows, self._outputs = [], Future()

    def _run(self, rows: Sequence[Row], length: int, outputs: Future[list[Row]]) -> None:
        try:
            dtype = np.complex64 if np.iscomplexobj(rows[0]) else np.float32
            lengths = np.full(self.size, length, np.int32)
            if (self.size, length) == (1, len(rows[0])):
                waveform = np.ascontiguousarray(rows[0], dtype)[None]
            else:
                waveform = np.zeros((self.size, length), dtype)
                for index, row in enumerate(rows):
                    waveform[index, : len(row)], lengths[index] = row, len(row)
            output = self._network(waveform, self.rate, lengths)
            outputs.set_result([output[index, : len(row)] for index, row in enumerate(rows)])
        except BaseException as error:
            outputs.set_exception(error)


class ChunkedEngine:
    """The calling thread cuts and joins while the workers compute."""

    def __init__(self, plan: ChunkPlan, channels: int, policy: Policy, runner: Runner) -> None:
        self._policy, self._runner = policy, runner
        self._cutter, self._joiner = Cutter(plan), Joiner(plan)
        self._running: collections.deque[tuple[Chunk, Channels, list[Started]]] = collections.deque()
        workers = max(worker_count(), runner.size)
        # Enough to keep the workers busy while the caller is away, unless chunks are huge.
        self._ahead = max(
            min(2 * workers, _READ_AHEAD_SAMPLES // (plan.length * channels)), workers // channels
        )
        self.latency = plan.length + self._ahead * plan.stride

    def push(self, block: Block) -> Iterator[Block]:
        for chunk in self._cutter.push(block):
            self._start(chunk)
            if len(self._running) > self._ahead:
                yield self._oldest()
        while self._running and all(batch.done() for batch, _ in self._running[0][2]):
            yield self._oldest()

    def end(self) -> None:
        if chunk := self._cutter.last():
            self._start(chunk)

    def rest(self) -> Iterator[Block]:
        self._runner.dispatch()
        while self._running:
            yield self._oldest()

    def _start(self, chunk: Chunk) -> None:
        channels = self._policy.channels(chunk.audio, self._runner.rate)
        self._running.append(
            (chunk, channels, [self._runner.start(row, len(chunk.audio)) for row in channels.rows])
        )

    def _oldest(self) -> Block:
        chunk, channels, started = self._running.popleft()
        audio = channels.restore([self._runner.result(row) for row in started])
        if not np.isfinite(audio).all():
            raise InputError("the model's output is not finite; its weights may have diverged")
        return self._joiner.join(chunk._replace(audio=audio))
