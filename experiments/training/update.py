"""The training state and one update of it."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree
from ml_collections import ConfigDict

from data_pipelines.source import Pair, Source
from experiments.objective import Findings, Objective
from experiments.training import parallel
from experiments.training.accumulation import mean_over_parts
from experiments.training.optimizer import learning_rate, make_optimizer
from experiments.training.packing import Packed, Packing
from signal_core.waveform_model import WaveformModel


class State(NamedTuple):
    step: Any  # Batches consumed, skipped ones included.
    params: Packed
    averaged: Packed
    optimizer: PyTree
    packing: Packing

    def weights(self) -> PyTree:
        """The averaged parameters, as the network takes them."""
        return self.packing.unpack(self.averaged)


class Slopes(NamedTuple):
    gradient: Packed
    moves: Packed | None  # Of what the model updates by itself, such as BatchNorm's means.


@flax.struct.dataclass
class Figures:
    """A step's scalars in one array, because each transfer from a device has a fixed cost."""

    values: Float[Any, "*devices figure"]
    names: tuple[str, ...] = flax.struct.field(pytree_node=False)


def new_state(config: ConfigDict, params: PyTree) -> State:
    """The state before the first step, on the host."""
    packing = Packing(params, stack_kernels=config.optimizer.name == "muon")
    packed = packing.pack(jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), params))
    optimizer = jax.device_get(jax.jit(make_optimizer(config.optimizer).init)(packed))
    return State(np.zeros((), np.int32), packed, packed, optimizer, packing)


def make_update(
    config: ConfigDict, module: WaveformModel, source: Source, parts: int
) -> Callable[..., tuple[State, Figures]]:
    """`update(state, drawn, total_steps)` over all devices, each taking its share in `parts`.

    It is three programs, so that they can compile side by side.
    """
    objective = Objective(module, config.loss.to_dict())
    optimizer = make_optimizer(config.optimizer)

    def loss(params: PyTree, pair: Pair, key: Array) -> tuple[Array, Findings]:
        if config.train_only:
            params = {**jax.lax.stop_gradient(params), config.train_only: params[config.train_only]}
        return objective(params, pair, source.sample_rate, key)

    def gradient(state: State, pairs: Pair) -> tuple[Slopes, dict[str, Array]]:
        params = state.packing.unpack(state.params)
        key = parallel.own_key(jax.random.fold_in(jax.random.key(config.seed), state.step))

        def of_part(pair: Pair, number: Array) -> tuple[tuple[PyTree, PyTree], dict[str, Array]]:
            (value, (figures, changed)), grads = jax.value_and_grad(loss, has_aux=True)(
                params, pair, jax.random.fold_in(key, number)
            )
            return (grads, changed), {**figures, "loss": value}

        (grads, changed), figures = mean_over_parts(of_part, pairs, parts, config.accumulate)
        moves = state.packing.pack(optax.tree.sub({**params, **changed}, params)) if changed else None
        return parallel.mean_over_devices((Slopes(state.packing.pack(grads), moves), figures))

    def descend(
        state: State, slopes: Slopes, figures: dict[str, Array], total: Array
    ) -> tuple[State, Figures]:
        rate, grads = learning_rate(config, state.step, total), slopes.gradient
        updates, optimizer_state = optimizer.update(grads, state.optimizer, state.params)
        # What the loss does not reach must not decay: a top band at 16 kHz, a frozen part, a running mean.
        params = jax.tree.map(
            lambda weight, change, slope: weight + rate * change * (slope != 0), state.params, updates, grads
        )
        if slopes.moves:
            params = optax.tree.add(params, slopes.moves)
        # A short memory at first, so that the average of a brief run is not mostly its random start.
        decay = jnp.minimum(config.optimizer.ema_decay, (state.step + 1) / (state.step + 10))
        averaged = optax.incremental_update(params, state.averaged, 1 - decay)

        norm = optax.tree.norm(grads)
        finite = jnp.isfinite(figures["loss"]) & jnp.isfinite(norm)
        updated = state._replace(params=params, averaged=averaged, optimizer=optimizer_state)
        kept = optax.tree.where(finite, updated, state)
        figures |= {"gradient_norm": norm, "learning_rate": rate, "finite": finite}
        values = jnp.stack([jnp.asarray(value, jnp.float32) for value in figures.values()])
        return kept._replace(step=state.step + 1), Figures(values, tuple(figures))

    programs: list[Callable[..., Any]] = []

    def update(state: State, drawn: Mapping[str, Array], total: Array) -> tuple[State, Figures]:
        if not programs:
            with ThreadPoolExecutor(3) as pool:
                first, pairs = parallel.compile_for_every_device(pool, source.render, drawn)
                second, slopes = parallel.compile_for_every_device(pool, gradient, state, pairs)
                third, _ = parallel.compile_for_every_device(
                    pool, descend, state, *slopes, total, donate=True
                )
            programs.extend(each.result() for each in (first, second, third))
        render, differentiate, move = programs
        return move(state, *differentiate(state, render(drawn)), total)

    return update
