"""A trained model that can be called on arrays."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from enhancer import limits
from enhancer.chunker import Chunker
from enhancer.model_file import SavedModel
from enhancer.programs import Programs
from signal_core.errors import InputError
from signal_core.full_scale import from_pcm, peak_of, scaled_down_notice, to_pcm
from signal_core.input_spec import InputSpec

if TYPE_CHECKING:
    from signal_core.waveform_model import WaveformModel


class Model:
    """Call it on audio, or use `module` and `variables` inside a JAX program of your own."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved
        self._programs = Programs(saved)
        self._chunker = Chunker(self._programs.spec, self._programs)

    @property
    def module(self) -> WaveformModel:
        return self._programs.module

    @property
    def params(self) -> dict[str, Any]:
        return self._programs.params

    @property
    def variables(self) -> dict[str, Any]:
        """What `module.apply` takes first."""
        return {"params": self.params}

    @property
    def spec(self) -> InputSpec:
        return self._programs.spec

    def __repr__(self) -> str:
        return f"Model({self.saved.architecture!r}, {self.saved.config})"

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
        array = given.astype(np.float32) if given.dtype in (np.float16, jnp.bfloat16) else given
        limits.check_array(array)
        integer = array.dtype.kind in "iu"
        block = array.reshape(len(array), -1)
        self._chunker.plan(sample_rate, block.shape[1])  # Refuses before any work is done.

        notices: list[str] = []
        blocks = limits.usable_blocks([from_pcm(block) if integer else block], self.spec, notices.append)
        clean = np.empty(block.shape, np.result_type(block.dtype, np.float32))
        position = 0
        for piece in self._chunker.stream(blocks, sample_rate, block.shape[1], limit_db):
            clean[position : position + len(piece)] = piece
            position += len(piece)

        if integer:
            # A radio signal keeps its absolute level, and is clipped where the input would have been.
            if self.spec.domain == "speech" and (peak := peak_of(clean)) > 1:
                clean /= peak
                notices.append(scaled_down_notice(peak))
            clean = to_pcm(clean, given.dtype)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        result = clean.astype(given.dtype, copy=False).reshape(given.shape)
        return jnp.asarray(result) if isinstance(audio, jax.Array) else result
