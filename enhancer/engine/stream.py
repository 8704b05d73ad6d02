"""A recording going through a model, a block at a time."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from enhancer.engine import checks
from signal_core.audio_io.buffers import Backlog
from signal_core.audio_io.pcm import from_pcm, to_pcm
from signal_core.audio_io.recording import Block, Notify
from signal_core.errors import InputError


class Engine(Protocol):
    """Gives back as many samples as it gets, in order, and at most `latency` of them late."""

    @property
    def latency(self) -> int: ...

    def push(self, block: Block) -> Iterator[Block]:
        """Takes finite samples, which it may keep, and yields what is ready."""

    def end(self) -> None:
        """Starts on whatever is left. Calling it again does nothing."""

    def rest(self) -> Iterator[Block]:
        """Waits for everything that has been started."""


def warn(notice: str) -> None:
    warnings.warn(notice, stacklevel=4)


class Stream:
    """Made by `Model.stream`. Its pieces, joined, are the whole result: as long as the input, with no delay.

    How the input is split into blocks makes no difference. Use a stream from one thread at a time.

    Attributes:
      latency: The most samples that are ever held back.
    """

    def __init__(
        self,
        engine: Engine,
        channels: int,
        complex_input: bool,
        limit_db: float | None,
        notify: Notify = warn,
    ) -> None:
        self._engine, self._channels, self._complex_input = engine, channels, complex_input
        self._notify = notify
        self._dry_share = checks.share_of_input(limit_db)
        self._dry = Backlog()
        self._form = np.zeros((0, channels) if channels > 1 else 0, np.float32)  # Of the latest block.
        self._not_finite = 0
        self._ended = False
        self.latency = 0 if self._dry_share == 1 else engine.latency

    def push(self, block: ArrayLike) -> np.ndarray:
        """Takes (samples,) or (samples, channels) of any length. Returns what is ready, which may be nothing.

        The result has the block's axes and dtype. Integers are PCM, and are clipped at full scale.
        """
        given = np.asarray(block)
        checks.check_block(given, self._channels)
        audio = given.reshape(len(given), self._channels)
        # A copy, as the caller may fill the same buffer again.
        audio = from_pcm(audio) if given.dtype.kind in "iu" else audio.astype(checks.working_dtype(given))
        pieces = list(self._push(audio))
        if len(given) and (given.dtype, given.ndim) != (self._form.dtype, self._form.ndim):
            self._form = np.empty((0, *given.shape[1:]), given.dtype)
        return self._joined(pieces)

    def flush(self) -> np.ndarray:
        """Ends the stream, and returns the rest."""
        return self._joined(list(self._flush()))

    def clean(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """`push` and `flush` over a whole recording, with no copying: its float blocks must not change."""
        for block in blocks:
            yield from self._push(block)
        yield from self._flush()

    def end(self) -> None:
        """Says that no more is coming, without waiting as `flush` does."""
        self._ended = True
        self._engine.end()

    def _push(self, audio: Block) -> Iterator[Block]:
        if self._ended:
            raise InputError("this stream has been flushed; make a new one")
        if audio.dtype.kind == "c" and not self._complex_input:
            raise InputError('the samples are complex (IQ), which only a radio model such as "em" takes')
        # One of them would spread over a whole chunk.
        if not (finite := np.isfinite(audio)).all():
            self._not_finite += audio.size - int(finite.sum())
            audio = np.where(finite, audio, 0)
        if self._dry_share == 1:
            yield audio
            return
        if self._dry_share:
            self._dry.append(audio)
        yield from map(self._limited, self._engine.push(audio))

    def _flush(self) -> Iterator[Block]:
        self.end()
        yield from map(self._limited, self._engine.rest())
        if count := self._not_finite:
            self._not_finite = 0
            self._notify(f"{count} NaN or infinite sample{'s count' if count > 1 else ' counts'} as zero")

    def _limited(self, piece: Block) -> Block:
        if self._dry_share and len(piece):
            piece *= 1 - self._dry_share
            piece += self._dry_share * self._dry.take(len(piece))
        return piece

    def _joined(self, pieces: Sequence[Block]) -> np.ndarray:
        if not pieces:
            return self._form.copy()
        audio = (pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).reshape(-1, *self._form.shape[1:])
        dtype = self._form.dtype
        return to_pcm(audio, dtype) if dtype.kind in "iu" else audio.astype(dtype, copy=False)
