"""Optimisers and learning-rate schedules."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, PyTree
from ml_collections import ConfigDict

OPTIMIZERS = ("adamw", "muon")
SCHEDULES = ("trapezoid", "cosine", "constant", "step")
_REST = "rest"


def learning_rate(config: ConfigDict, step: ArrayLike, total: ArrayLike) -> Float[Array, ""]:
    """The rate of update `step`, counted from 0. `total` may be traced: a new one needs no compilation."""
    settings = config.optimizer
    step, total = jnp.asarray(step), jnp.asarray(total)
    warmup = jnp.minimum((step + 1) / max(settings.warmup_steps, 1), 1)
    if settings.schedule == "step":
        epochs = step * (config.batch_size / config.epoch_examples)
        return settings.learning_rate * warmup * settings.step_factor ** (epochs // settings.step_epochs)
    if settings.schedule == "trapezoid":
        height = jnp.clip((total - step) / jnp.maximum(settings.decay_fraction * total, 1), 0, 1)
    elif settings.schedule == "cosine":
        progress = (step - settings.warmup_steps) / jnp.maximum(total - settings.warmup_steps, 1)
        height = (1 + jnp.cos(jnp.pi * jnp.clip(progress, 0, 1))) / 2
    else:
        height = jnp.ones(())
    return settings.learning_rate * warmup * (settings.final_scale + (1 - settings.final_scale) * height)


def make_optimizer(settings: ConfigDict) -> optax.GradientTransformation:
    """Updates for a learning rate of 1. The caller scales them by the schedule."""
    if settings.name == "muon":
        optimizer = optax.contrib.muon(
            1.0,
            beta=settings.muon_momentum,
            weight_decay=settings.weight_decay,
            adam_b1=settings.b1,
            adam_b2=settings.b2,
            muon_weight_dimension_numbers=lambda stacks: {
                name: optax.contrib.MuonDimensionNumbers(1, 2) if name != _REST else None for name in stacks
            },
            consistent_rms=0.2,  # Updates as large as AdamW's, so that one learning rate serves both.
        )
        optimizer = _on_stacks(optimizer)
    else:
        optimizer = optax.adamw(
            1.0, settings.b1, settings.b2, weight_decay=settings.weight_decay, mask=_decayed
        )
    clip = optax.clip_by_global_norm(settings.clip_norm) if settings.clip_norm else optax.identity()
    return optax.chain(clip, optimizer)


def _decayed(params: PyTree) -> PyTree[bool]:
    """Biases, gains and the fractional order have no reason to be near zero."""
    return jax.tree.map(lambda leaf: leaf.ndim >= 2, params)


def _on_stacks(muon: optax.GradientTransformation) -> optax.GradientTransformation:
    """Runs Muon once for each shape of kernel instead of once a kernel: tiny products would idle a GPU."""

    def update(grads: PyTree, state: Any, params: PyTree = None) -> tuple[PyTree, Any]:
        stacks, state = muon.update(_stacked(grads), state, _stacked(params))
        # Stacking only rearranges, so its transpose is its inverse.
        return jax.linear_transpose(_stacked, grads)(stacks)[0], state

    return optax.GradientTransformation(lambda params: muon.init(_stacked(params)), update)


def _stacked(params: PyTree) -> dict[str, Array]:
    """Kernels as stacks of (taps x inputs, outputs) matrices, and the rest, for AdamW, as one vector."""
    groups = collections.defaultdict(list)
    for path, leaf in jax.tree.leaves_with_path(params):
        if path[-1].key == "kernel" and leaf.ndim >= 2:
            matrix = leaf.reshape(1, -1, leaf.shape[-1])
            groups[f"{matrix.shape[1]}x{matrix.shape[2]}"].append(matrix)
        else:
            groups[_REST].append(leaf.reshape(-1))
    return {name: jnp.concatenate(group) for name, group in groups.items()}
