"""A batch's gradient, taken a part at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree


def mean_over_parts(
    function: Callable[[PyTree, Any], PyTree], batch: PyTree, count: int, fewest: int
) -> PyTree:
    """The mean of `function(part, number)` over `count` equal parts of `batch`, one in memory at a time.

    Inside a loop, XLA's CPU backend takes a convolution's gradient many times slower. A function that has one
    gets the `fewest` parts, and no loop.
    """
    if count == 1:
        return function(batch, 0)
    jitted = jax.jit(function)  # So that its shape and the loop share one trace.
    parts = jax.tree.map(lambda rows: rows.reshape(count, len(rows) // count, *rows.shape[1:]), batch)
    numbered = parts, jnp.arange(count)
    program, shapes = jax.make_jaxpr(jitted, return_shape=True)(*jax.tree.map(lambda part: part[0], numbered))
    unroll = jax.default_backend() == "cpu" and _convolves(program)
    if unroll and count > fewest:
        return mean_over_parts(function, batch, fewest, fewest)
    total, _ = jax.lax.scan(
        lambda total, part: (optax.tree.add(total, jitted(*part)), None),
        optax.tree.zeros_like(shapes),
        numbered,
        unroll=unroll,
    )
    return optax.tree.scale(1 / count, total)


def _convolves(program: Any) -> bool:
    return any(
        step.primitive.name == "conv_general_dilated" or any(map(_convolves, step.params.values()))
        for step in getattr(program, "eqns", ())
    )
