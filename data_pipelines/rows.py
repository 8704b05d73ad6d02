"""Rendering row by row: in turn on a CPU, which can then skip what a row lacks, and at once elsewhere."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree


def for_each(render: Callable[..., PyTree], *columns: PyTree) -> PyTree:
    """`vmap`, except that on a CPU a `cond` inside it still runs only one branch, and an FFT only one row."""
    if jax.default_backend() != "cpu":
        return jax.vmap(render)(*columns)
    return jax.lax.map(lambda row: render(*row), columns)


def for_each_present(
    render: Callable[..., PyTree], present: Bool[Array, " rows"], *columns: PyTree
) -> PyTree:
    """`for_each`, with zeros for the rows that are not `present`."""
    render = jax.jit(render)  # So that its shape and its branch share one trace.

    def or_zeros(wanted: Bool[Array, ""], *row: PyTree) -> PyTree:
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(render, *row))
        return jax.lax.cond(wanted, render, lambda *_: zeros, *row)

    return for_each(or_zeros, present, *columns)
