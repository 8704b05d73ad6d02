"""Small convolutions, as matrix products and sums of shifted arrays.

On a CPU this is about twice as fast as XLA's own.
"""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from signal_core import shortcuts
from signal_core.winograd import three_taps

TIME, FREQ = 1, 2
# Under this many channels, Winograd's passes over memory cost as much as they save.
_WIDE = 48


def shift(values: Float[Array, "*shape"], axis: int, delay: int) -> Float[Array, "*shape"]:
    """Moves `values` along `axis`, toward its end if `delay` is positive, with zeros coming in."""
    widths = [(delay, -delay, 0) if index == axis else (0, 0, 0) for index in range(values.ndim)]
    return jax.lax.pad(values, np.zeros((), values.dtype), widths)


def mix_channels(
    features: Float[Array, "*outer channel"], kernel: Float[Array, "channel width"]
) -> Float[Array, "*outer width"]:
    """`features @ kernel` on two axes. On more, XLA's gradient transposes the array and is half as fast."""
    flat = features.reshape(math.prod(features.shape[:-1]), features.shape[-1])
    return (flat @ kernel).reshape(*features.shape[:-1], kernel.shape[-1])


def pointwise(width: int, **settings: Any) -> nn.Dense:
    """A 1 x 1 convolution."""
    return nn.Dense(
        width, dot_general=lambda features, kernel, *_, **__: mix_channels(features, kernel), **settings
    )


class DenseTaps(nn.Module):
    """Each tap mixes all channels; one matrix product serves the three."""

    width: int
    axis: int
    dilation: int = 1
    kernel_init: nn.initializers.Initializer = nn.initializers.variance_scaling(1 / 3, "fan_in", "normal")
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: Float[Array, "*outer channel"]) -> Float[Array, "*outer width"]:
        kernel = self.param("kernel", self.kernel_init, (features.shape[-1], 3 * self.width)).astype(
            self.dtype
        )
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).astype(self.dtype)
        if self._wide(features):
            return three_taps(features, kernel.reshape(-1, 3, self.width), self.axis, self.dilation) + bias
        earlier, same, later = jnp.split(mix_channels(features, kernel), 3, axis=-1)
        return (
            shift(earlier, self.axis, self.dilation) + same + shift(later, self.axis, -self.dilation) + bias
        )

    def _wide(self, features: Array) -> bool:
        """Whether Winograd's method pays. It loses a few bits, which only float32 on a CPU can spare."""
        exact = (
            shortcuts.allowed().fixed_shapes
            and features.dtype == jnp.float32
            and jax.default_backend() == "cpu"
        )
        return (
            exact and min(features.shape[-1], self.width) >= _WIDE and math.prod(features.shape[FREQ:-1]) > 1
        )
