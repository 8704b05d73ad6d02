"""The engine for models that never look ahead: a step for each piece, as soon as it is whole."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from signal_core.audio_io.buffers import Backlog
from signal_core.audio_io.recording import Block
from signal_core.errors import InputError


class Step(NamedTuple):
    """A compiled `CausalModel.step`, which many streams may share.

    Attributes:
      run: From a state and `samples` of each channel to the next state and as many, `lag` samples late.
      start: The state before the first.
    """

    run: Callable[[Any, Float[np.ndarray, "channels samples"]], tuple[Any, Any]]
    start: Any
    samples: int
    lag: int


class CausalEngine:
    def __init__(self, step: Step) -> None:
        self._step, self._state = step, step.start
        self._waiting = Backlog()
        self._to_drop, self._owed = step.lag, 0
        self._latest: Block = np.zeros((0, 0))
        self.latency = step.samples + step.lag - 1

    def push(self, block: Block) -> Iterator[Block]:
        if len(block):
            self._waiting.append(block)
            self._owed += len(block)
            self._latest = block
        return self._run()

    def end(self) -> None:
        pass

    def rest(self) -> Iterator[Block]:
        if self._owed:
            silence = (self.latency, self._latest.shape[1])
            self._waiting.append(np.zeros(silence, self._latest.dtype))
        return self._run()

    def _run(self) -> Iterator[Block]:
        run, _, samples, _ = self._step
        while self._owed and len(self._waiting) >= samples:
            given = self._waiting.take(samples)
            self._state, output = run(self._state, given.T.astype(np.float32, copy=False))
            output = np.asarray(output).T
            # The last transform spreads a NaN over the whole frame.
            if not math.isfinite(output[-1, 0]):
                raise InputError("the model's output is not finite; its weights may have diverged")
            piece = output[self._to_drop :][: self._owed].astype(given.dtype)
            self._to_drop, self._owed = 0, self._owed - len(piece)
            if len(piece):
                yield piece
