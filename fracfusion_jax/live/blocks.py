"""FSCAM and the structure-aware block, with running statistics in place of a whole clip's."""

import functools

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fracfusion_jax.structure import small_init
from signal_core.causal import Memory
from signal_core.convolutions import FREQ, DenseTaps, pointwise


def _starting_rates(width: int) -> Float[np.ndarray, " width"]:
    """Logits of the running means' rates, so that a layer starts with memories of 2 to 60 frames."""
    return -np.log(np.geomspace(1, 60, width)).astype(np.float32)


class CausalFSCAM(nn.Module):
    """Two taps along time and three along frequency. Each band keeps a running mean, at a rate it chooses."""

    dilation: int = 1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "time batch freq channel"], memory: Memory
    ) -> Float[Array, "time batch freq channel"]:
        channels = features.shape[-1]
        dense = functools.partial(pointwise, dtype=self.dtype)
        # One product serves the taps, the rates and the spatial attention.
        earlier, same, rate, spatial = jnp.split(
            dense(3 * channels + 1, name="time")(features), channels * np.arange(1, 4), axis=-1
        )
        average = memory.average(features, nn.sigmoid(rate + _starting_rates(channels).astype(self.dtype)))
        recalled, attention = jnp.split(dense(2 * channels, name="channel_attention")(average), 2, axis=-1)
        hidden = (
            nn.hard_swish(memory.delay(earlier, self.dilation) + same + recalled) * 2 * nn.sigmoid(attention)
        )
        update = DenseTaps(channels, FREQ, kernel_init=small_init, dtype=self.dtype, name="freq")(hidden)
        return features + update * nn.sigmoid(spatial)


class CausalStructureBlock(nn.Module):
    """Sees the whole band at once. A gated recurrence stands in for attention over time."""

    channels: int = 8
    width: int = 192
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "time batch freq channel"], memory: Memory
    ) -> Float[Array, "time batch freq channel"]:
        time, batch, bands, channels = features.shape
        dense = functools.partial(pointwise, dtype=self.dtype)
        narrow = dense(self.channels, use_bias=False, name="narrow")(features)
        frames = nn.RMSNorm(dtype=self.dtype)(narrow.reshape(time, batch, bands * self.channels))
        hidden = nn.hard_swish(dense(self.width, name="across_bands")(frames))
        value, rate = jnp.split(dense(2 * self.width, name="time")(hidden), 2, axis=-1)
        rate = nn.sigmoid(rate + 1 + _starting_rates(self.width).astype(self.dtype))
        hidden = hidden + nn.hard_swish(memory.average(value, rate))
        spread = dense(bands * self.channels, name="to_bands")(hidden).reshape(narrow.shape)
        return features + dense(channels, use_bias=False, kernel_init=small_init, name="widen")(spread)
