"""A trained model: called on arrays, or opened as a stream."""

from __future__ import annotations

import collections
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from enhancer.engine import checks
from enhancer.engine.causal import CausalEngine
from enhancer.engine.chunked import ChunkedEngine, Runner, worker_count
from enhancer.engine.overlap import SHORT_DIVISOR, ChunkPlan
from enhancer.engine.policy import policy_of
from enhancer.engine.programs import Programs, refuse_if_forked
from enhancer.engine.stream import Stream, warn
from enhancer.saved.model_file import Params, SavedModel, as_variables, describe
from signal_core.audio_io.pcm import from_pcm, peak_of, scaled_down_notice, to_pcm
from signal_core.audio_io.recording import Block, Notify
from signal_core.errors import InputError

if TYPE_CHECKING:
    from signal_core.waveform_model import WaveformModel

_MODELS_KEPT = 4
# Chunks. One at a time, an accelerator spends most of its time waiting for the next.
_ACCELERATOR_BATCH = 8
_unpickled: collections.OrderedDict[str, Model] = collections.OrderedDict()


class Model:
    """Call it on audio, open a `stream`, or use `module` and `variables` inside a JAX program of your own.

    Args:
      programs: In place of those that `saved` compiles to in memory.
      one_shape: Pad short input to a whole chunk, so that no length needs a program of its own. That suits a
        process that handles one recording; a second shape pays off over many short ones.
    """

    def __init__(self, saved: SavedModel, programs: Programs | None = None, one_shape: bool = False) -> None:
        self.saved = saved
        self._programs = programs or Programs(saved)
        self.spec = self._programs.spec
        self.policy = policy_of(self.spec)
        self._one_shape = one_shape
        self._pool = ThreadPoolExecutor(worker_count(), "enhancer")

    @property
    def module(self) -> WaveformModel:
        return self._programs.module

    @property
    def params(self) -> Params:
        return self.variables["params"]

    @property
    def variables(self) -> dict[str, Params]:
        """What `module.apply` takes first."""
        return as_variables(self._programs.params)

    def __repr__(self) -> str:
        return f"Model({self.saved.architecture!r}, {self.saved.config})"

    def __reduce__(self) -> tuple[Callable[[SavedModel], Model], tuple[SavedModel]]:
        return _unpickle, (self.saved,)

    def plan(self, sample_rate: float | None, channels: int = 1) -> ChunkPlan:
        """How a recording would be cut. Refuses one that is past the limits."""
        checks.check_channels(channels)
        return ChunkPlan.of(self.spec, self.policy.model_rate(sample_rate), channels)

    def stream(
        self,
        sample_rate: float | None,
        channels: int = 1,
        limit_db: float | None = None,
        *,
        notify: Notify = warn,
        live: bool = True,
    ) -> Stream:
        """Opens a stream for one recording. The arguments are a call's, and `notify` gets any warning.

        Unless it is `live`, a causal model's stream holds seconds back, and is several times faster.
        """
        plan = self.plan(sample_rate, channels)
        refuse_if_forked()
        if self.spec.causal:
            hops = 1 if live else plan.length // plan.frame
            engine = CausalEngine(self._programs.step(self.policy.model_rate(sample_rate), channels, hops))
            return Stream(engine, channels, self.spec.complex_input, limit_db, notify)
        size = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH
        lengths = [plan.length] if self._one_shape or size > 1 else [plan.part(SHORT_DIVISOR), plan.length]
        return self._stream(self._runner(sample_rate, lengths, size), plan, channels, limit_db, notify)

    def together(
        self,
        clips: Sequence[tuple[Block, Notify]],
        sample_rate: float | None,
        size: int,
        limit_db: float | None = None,
    ) -> list[Block]:
        """Streams that share batches of `size` channels. Each clip must fit a `size`th of a chunk."""
        plan = self.plan(sample_rate)
        runner = self._runner(sample_rate, [plan.part(size)], size)
        begun = []
        for clip, notify in clips:
            stream = self._stream(runner, plan, clip.shape[1], limit_db, notify)
            begun.append((stream, stream.push(clip)))
            stream.end()
        return [np.concatenate([first, stream.flush()]) for stream, first in begun]

    def _runner(self, sample_rate: float | None, lengths: Sequence[int], size: int = 1) -> Runner:
        refuse_if_forked()
        return Runner(self._programs, self._pool, self.policy.model_rate(sample_rate), lengths, size)

    def _stream(
        self, runner: Runner, plan: ChunkPlan, channels: int, limit_db: float | None, notify: Notify
    ) -> Stream:
        engine = ChunkedEngine(plan, channels, self.policy, runner)
        return Stream(engine, channels, self.spec.complex_input, limit_db, notify)

    def __call__(self, audio: ArrayLike, sample_rate: float | None, *, limit_db: float | None = None) -> Any:
        """Enhances `audio`, and returns an array of the same kind, shape and dtype, with no delay.

        Args:
          audio: (samples,) or (samples, channels), NumPy or JAX. Floats at any level or integer PCM;
            complex too for a radio model.
          sample_rate: In hertz. A radio model ignores it, and takes None.
          limit_db: The most that anything is turned down by. 0 returns the input, and None sets no limit.
        """
        if isinstance(audio, jax.core.Tracer):
            raise InputError("inside jit, grad or vmap, use model.module.apply(model.variables, ...) instead")
        given = np.asarray(audio)
        checks.check_array(given)
        notices: list[str] = []
        block, integer = given.reshape(len(given), -1), given.dtype.kind in "iu"
        stream = self.stream(sample_rate, block.shape[1], limit_db, notify=notices.append, live=False)

        block = from_pcm(block) if integer else block.astype(checks.working_dtype(block), copy=False)
        clean, position = np.empty_like(block, order="C"), 0
        for piece in stream.clean([block]):
            clean[position : position + len(piece)] = piece
            position += len(piece)

        if integer:
            # A radio signal keeps its absolute level, and is clipped where the input would have been.
            if self.policy.audible and (peak := peak_of(clean)) > 1:
                clean /= peak
                notices.append(scaled_down_notice(peak))
            clean = to_pcm(clean, given.dtype)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        result = clean.astype(given.dtype, copy=False).reshape(given.shape)
        return jnp.asarray(result) if isinstance(audio, jax.Array) else result


def _unpickle(saved: SavedModel) -> Model:
    """A pool sends the model again with every task, and a worker should compile it once."""
    key = repr(describe(saved))
    model = _unpickled[key] = _unpickled.pop(key) if key in _unpickled else Model(saved)
    if len(_unpickled) > _MODELS_KEPT:
        _unpickled.popitem(last=False)
    return model
