"""Layers and averages that keep the program small.

XLA compiles each loop over an array anew, in about 20 ms, but a matrix product costs it nothing. So averages
are products with constant matrices, and channels come first, where several can be made in one loop.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

_LONGEST_RUN = 256


class Planes(nn.Module):
    """A dense layer over groups of channels. With a small `scale` it starts near zero."""

    width: int
    scale: float | None = None

    @nn.compact
    def __call__(self, *groups: Float[Array, "_ ..."]) -> Float[Array, "width ..."]:
        """Each group has the same number of axes, and they broadcast together."""
        start = nn.initializers.normal(self.scale or sum(map(len, groups)) ** -0.5)
        total = self.param("bias", nn.initializers.zeros, (self.width,)).reshape(
            -1, *[1] * (groups[0].ndim - 1)
        )
        for index, group in enumerate(groups):
            kernel = nn.Dense(
                self.width,
                use_bias=False,
                kernel_init=start,
                dot_general=_channels_first,
                name=f"group_{index}",
            )
            total += kernel(group.reshape(len(group), -1).T).reshape(self.width, *group.shape[1:])
        return total


def _channels_first(rows: Array, kernel: Array, *_: object, **__: object) -> Array:
    return kernel.T @ rows.T


def planes(*channels: Float[Array, "..."]) -> Float[Array, "channel ..."]:
    return jnp.stack(jnp.broadcast_arrays(*channels))


def means(values: Float[Array, "*outer size"], factor: int) -> Float[Array, "*outer fewer"]:
    """Means of `factor` neighbours."""
    run = max(min(values.shape[-1], 16 * factor, _LONGEST_RUN), factor)
    matrix = np.repeat(np.eye(run // factor, dtype=np.float32), factor, axis=0) / factor
    return (values.reshape(-1, run) @ matrix).reshape(*values.shape[:-1], -1)


def repeated(values: Float[Array, "*outer size"], factor: int) -> Float[Array, "*outer more"]:
    """Each value `factor` times over. A loop that reads a broadcast this short is not vectorised."""
    run = min(values.shape[-1], 16)
    matrix = np.repeat(np.eye(run, dtype=np.float32), factor, axis=1)
    return (values.reshape(-1, run) @ matrix).reshape(*values.shape[:-1], -1)


def _windows(size: int, spans: tuple[int, ...], wrap: bool) -> Float[np.ndarray, "span centre size"]:
    distance = np.abs(np.arange(size)[:, None] - np.arange(size))
    distance = np.minimum(distance, size - distance) if wrap else distance
    inside = 2 * distance < np.array(spans)[:, None, None]
    return (inside / inside.sum(-1, keepdims=True)).astype(np.float32)


def across(values: Float[Array, "*shape"], *spans: int) -> Float[Array, " span *shape"]:
    """Moving means along the last axis, which wraps. A long axis is taken in separate runs."""
    run = min(values.shape[-1], _LONGEST_RUN)
    windows = _windows(run, spans, wrap=run == values.shape[-1])
    return jnp.einsum("rs,kcs->krc", values.reshape(-1, run), windows).reshape(len(spans), *values.shape)


def along_time(values: Float[Array, "batch time freq"], *spans: int) -> Float[Array, "span batch time freq"]:
    return jnp.einsum("kcs,bsf->kbcf", _windows(values.shape[1], spans, wrap=False), values)


def beside(values: Inexact[Array, " batch *rest"], *steps: int) -> list[Inexact[Array, " batch *rest"]]:
    """What lies `steps` further on in memory, where one frame's last bin precedes the next's first."""
    reach, size = max(map(abs, steps)), values[0].size
    padded = jnp.pad(values.reshape(len(values), size), ((0, 0), (reach, reach)))
    return [padded[:, reach + step : reach + step + size].reshape(values.shape) for step in steps]


def opened(values: Float[Array, "batch size"], *spans: int) -> Float[Array, "span batch size"]:
    """Shaves off every bump narrower than a span, and leaves slopes alone. The axis wraps."""
    size = values.shape[-1]
    distance = jnp.abs(jnp.arange(size)[:, None] - jnp.arange(size))
    inside = 2 * jnp.minimum(distance, size - distance) < np.array(spans)[:, None, None, None]
    lowest = jnp.where(inside, values[:, :, None], jnp.inf).min(-2)
    return jnp.where(inside, lowest[..., None], -jnp.inf).max(-2)
