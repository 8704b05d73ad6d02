"""Optimisers and learning-rate schedules."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float
from ml_collections import ConfigDict

from experiments.training.packing import DECAYED, KERNELS

OPTIMIZERS = ("adamw", "muon")
SCHEDULES = ("trapezoid", "cosine", "constant", "step")
_EACH_OF_A_STACK = optax.contrib.MuonDimensionNumbers(reduction_axis=1, output_axis=2)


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
    """Updates of packed parameters, for a learning rate of 1. The caller scales them by the schedule."""
    adamw = optax.adamw(
        1.0,
        settings.b1,
        settings.b2,
        weight_decay=settings.weight_decay,
        mask=lambda packed: {group: group == DECAYED for group in packed},
    )
    muon = optax.contrib.muon(
        1.0,
        beta=settings.muon_momentum,
        weight_decay=settings.weight_decay,
        muon_weight_dimension_numbers=lambda stacks: jax.tree.map(lambda _: _EACH_OF_A_STACK, stacks),
        consistent_rms=0.2,  # Updates as large as AdamW's, so that one learning rate serves both.
    )
    optimizer = optax.partition(
        {"adamw": adamw, "muon": muon},
        lambda packed: {group: "muon" if group.startswith(KERNELS) else "adamw" for group in packed},
    )
    clip = optax.clip_by_global_norm(settings.clip_norm) if settings.clip_norm else optax.identity()
    return optax.chain(clip, optimizer if settings.name == "muon" else adamw)
