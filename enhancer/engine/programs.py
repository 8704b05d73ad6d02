"""A model's compiled programs, one for each shape and rate."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import threading
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxlib import xla_client
from jaxtyping import Int

from enhancer import registry
from enhancer.engine.causal import Step
from enhancer.engine.checks import check_spec
from enhancer.engine.chunked import Batch
from enhancer.engine.policy import policy_of
from enhancer.saved.model_file import Params, SavedModel, as_variables, checksum
from signal_core import shortcuts
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

if TYPE_CHECKING:
    from enhancer.engine.program_cache import ProgramCache
    from signal_core.causal import CausalModel
    from signal_core.waveform_model import WaveformModel

# For products this small, calling the matrix library costs more than it saves.
_LIVE_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": ""} if jax.__version_info__ >= (0, 10) else {}


# The processes in which a model has started JAX's threads. A forked child inherits this, and not the threads.
_started_in: set[int] = set()


def refuse_if_forked() -> None:
    if _started_in - {os.getpid()}:
        raise RuntimeError(
            "this process was forked after a model had run, and JAX would hang in it; start workers with "
            'multiprocessing.get_context("spawn"), or give a data loader multiprocessing_context="spawn"'
        )


@functools.cache
def _callers_own_thread() -> jax.Device:
    """A CPU that runs a program where it is called. Handing a live step to JAX's thread doubles its time."""
    return xla_client.make_cpu_client(asynchronous=False).devices()[0]  # type: ignore[attr-defined]


def _note_start() -> None:
    refuse_if_forked()
    _started_in.add(os.getpid())


class Programs:
    """What the engines run. With a warm `cache` it neither imports Flax nor traces.

    The weights are a program's argument, or their checksum is in its key, so no cache holds stale ones.
    """

    def __init__(self, saved: SavedModel, cache: ProgramCache | None = None) -> None:
        self._saved = saved
        self._cache = cache
        self._compiled: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def module(self) -> WaveformModel:
        return registry.build(self._saved.architecture, self._saved.config)

    @functools.cached_property
    def params(self) -> Params:
        _note_start()
        with jax.ensure_compile_time_eval():  # The first use may be inside the caller's own jit.
            return jax.device_put(self._saved.params)

    @functools.cached_property
    def spec(self) -> InputSpec:
        def checked() -> bytes:
            check_spec(self.module.spec)
            return json.dumps(dataclasses.asdict(self.module.spec)).encode()

        return InputSpec(**json.loads(self._remembered("spec", checked)))

    def __call__(self, waveform: Batch, sample_rate: int, lengths: Int[np.ndarray, " batch"]) -> Batch:
        def stage(method: str, rate: int, *arguments: Any) -> Any:
            def run(params: Params, first: Any, *others: Any) -> Any:
                return self._apply(params, first, rate, *others, method=method)

            key = (method, rate, *((leaf.shape, leaf.dtype.name) for leaf in jax.tree.leaves(arguments)))
            arguments = (self.params, *arguments)
            return self._once(
                key,
                lambda: self._compile(key, run, arguments, shortcuts.ONE_THREAD_OPTIONS, jax.devices()[0]),
            )(*arguments)

        if not self.spec.core_rate:
            return np.asarray(stage("__call__", sample_rate, waveform, lengths))
        inner, outer = stage("before", sample_rate, waveform, lengths)
        result = stage("core", min(sample_rate, self.spec.core_rate), inner)
        return np.asarray(stage("after", sample_rate, result, outer))

    def step(self, sample_rate: int, channels: int, hops: int) -> Step:
        """For a causal model: `hops` at a time. It is compiled, and has run once, when this returns."""

        def advance(state: jax.Array | None, samples: jax.Array) -> Any:
            return self._apply(self._saved.params, state, samples, sample_rate, method="step")

        def measure() -> bytes:
            hop = typing.cast("CausalModel", self.module).hop(sample_rate)
            state, _ = jax.eval_shape(advance, None, jax.ShapeDtypeStruct((1, hop), np.float32))
            return json.dumps([hop, state.shape[1]]).encode()

        def make() -> Step:
            hop, size = json.loads(self._remembered(f"sizes {sample_rate}", measure))
            device = _callers_own_thread() if hops == 1 else jax.devices()[0]
            arguments = (
                jax.device_put(np.zeros((channels, size), np.float32), device),
                np.zeros((channels, hops * hop), np.float32),
            )
            # Passing a hundred arrays of weights would slow every step, so they are part of the program.
            options = shortcuts.ONE_THREAD_OPTIONS | (_LIVE_OPTIONS if hops == 1 else {})
            run = self._compile((key, checksum(self._saved.params)), advance, arguments, options, device)
            jax.block_until_ready(run(*arguments))
            return Step(run, arguments[0], hops * hop, hop)

        _note_start()
        key = ("step", sample_rate, channels, hops)
        return self._once(key, make)

    def _once(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self._compiled:
            with self._lock:
                if key not in self._compiled:
                    self._compiled[key] = make()
        return self._compiled[key]

    def _remembered(self, name: str, make: Callable[[], bytes]) -> bytes:
        return self._cache.get(name, make) if self._cache else make()

    def _apply(self, params: Params, *arguments: Any, method: str) -> Any:
        from flax.errors import FlaxError

        try:
            with shortcuts.taken(one_thread=True):
                return self.module.apply(as_variables(params), *arguments, method=method)
        except (FlaxError, TypeError, ZeroDivisionError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"the weights do not fit {self._saved.architecture!r}: {cause}") from error

    def _compile(
        self,
        key: tuple[Any, ...],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        device: jax.Device,
    ) -> Callable[..., Any]:
        options = options | {"xla_backend_optimization_level": policy_of(self.spec).optimisation_level}

        def make() -> jax.stages.Compiled:
            return jax.jit(function).lower(*arguments).compile(options if device.platform == "cpu" else None)

        return self._cache.program(repr(key), make, device) if self._cache else make()
