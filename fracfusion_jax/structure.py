"""Section 3.4: FSCAM and the structure-aware block. The paper has only prose; the layers are ours."""

import functools

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fracfusion_jax.align_fusion import temporal_attention
from signal_core.broadcasts import at_every_frame, scale_places, unit_rms
from signal_core.convolutions import FREQ, TIME, DenseTaps, pointwise, shift
from signal_core.depthwise import Taps, cross
from signal_core.masking import mean_over_time, zero_padding

# A residual branch ends in a small layer, so that a deep stack starts near the identity.
small_init = nn.initializers.variance_scaling(0.05, "fan_in", "normal")


class FSCAM(nn.Module):
    """Fused Structure-aware Convolution and Attention Module.

    A 3 x 1 convolution along time and a 1 x 3 one along frequency, with channel attention between them
    and spatial attention on the residual. `separable` makes both depthwise-separable; dense ones do more
    arithmetic in fewer passes over memory. The inner layer is `expansion` times as wide as the input.
    Leaving out the `norm` on the input saves a tenth of a training step on a CPU.
    """

    dilation: int = 1
    separable: bool = True
    expansion: int = 1
    norm: bool = True
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time freq channel"],
        valid: Float[Array, "batch time"] | None = None,
    ) -> Float[Array, "batch time freq channel"]:
        batch, time, bands, channels = features.shape
        inner = channels * self.expansion
        dense = functools.partial(pointwise, dtype=self.dtype)
        normed = zero_padding(unit_rms(features) if self.norm else features, valid)
        if self.separable:
            along_time, along_freq = (Taps(name=name)(channels) for name in ("time_taps", "freq_taps"))
            hidden = dense(inner, name="time")(cross(normed, along_time, along_freq, self.dilation))
        else:
            hidden = DenseTaps(inner, TIME, self.dilation, dtype=self.dtype, name="time")(normed)
        # Each band is gated by its own long-term average, which is where steady noise shows.
        average = mean_over_time(normed.reshape(batch, time, -1), valid).reshape(batch, bands, channels)
        gate = 2 * nn.sigmoid(dense(inner, name="channel_attention")(average))
        hidden = nn.hard_swish(hidden) * at_every_frame(gate, time)
        if self.separable:
            update = dense(channels, use_bias=False, kernel_init=small_init, name="freq")(hidden)
        else:
            update = DenseTaps(channels, FREQ, kernel_init=small_init, dtype=self.dtype, name="freq")(hidden)
        return features + scale_places(update, nn.sigmoid(dense(1, name="spatial_attention")(normed)))


class StructureAwareBlock(nn.Module):
    """Sees the whole band at once, with weights of its own for each frequency, and far along time.

    Each band is reduced to `channels`, the bands are laid side by side, and the resulting vector a frame
    goes through a dilated convolution of `width` and, if `attend`, attention over every frame.
    """

    channels: int = 8
    width: int = 192
    dilation: int = 1
    attend: bool = True
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time freq channel"],
        valid: Float[Array, "batch time"] | None = None,
    ) -> Float[Array, "batch time freq channel"]:
        batch, time, bands, channels = features.shape
        dense = functools.partial(pointwise, dtype=self.dtype)
        narrow = dense(self.channels, use_bias=False, name="narrow")(features)
        frames = nn.RMSNorm(dtype=self.dtype)(narrow.reshape(batch, time, bands * self.channels))
        hidden = nn.hard_swish(dense(self.width, name="across_bands")(frames))
        if self.attend:
            query, key, value = jnp.split(
                dense(3 * (self.width // 3), name="attention_in")(hidden), 3, axis=-1
            )
            context = temporal_attention(query, key, value, valid)
            hidden = hidden + dense(self.width, kernel_init=small_init, name="attention_out")(context)
        masked = hidden if valid is None else hidden * valid[..., None].astype(hidden.dtype)
        hidden = hidden + nn.hard_swish(
            DenseTaps(self.width, TIME, self.dilation, dtype=self.dtype, name="time")(masked)
        )
        spread = dense(bands * self.channels, name="to_bands")(hidden).reshape(
            batch, time, bands, self.channels
        )
        return features + dense(channels, use_bias=False, kernel_init=small_init, name="widen")(spread)


class PlainBlock(nn.Module):
    """A residual 3 x 3 convolution: what stands in when FSCAM and the SA block are ablated.

    With a `width`, it has that many channels and a 1 x 1 convolution follows, to make up their parameters.
    """

    dilation: int = 1
    dtype: DTypeLike = jnp.float32
    width: int = 0

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time freq channel"],
        valid: Float[Array, "batch time"] | None = None,
    ) -> Float[Array, "batch time freq channel"]:
        hidden = zero_padding(nn.hard_swish(nn.RMSNorm(dtype=self.dtype)(features)), valid)
        if self.width:
            rows = [shift(hidden, TIME, step * self.dilation) for step in (1, 0, -1)]
            patches = jnp.concatenate([shift(row, FREQ, step) for row in rows for step in (1, 0, -1)], -1)
            wide = nn.hard_swish(pointwise(self.width, dtype=self.dtype)(patches))
            return features + pointwise(features.shape[-1], kernel_init=small_init, dtype=self.dtype)(wide)
        return features + nn.Conv(
            features.shape[-1],
            (3, 3),
            kernel_dilation=(self.dilation, 1),
            padding=((self.dilation, self.dilation), (1, 1)),
            kernel_init=small_init,
            dtype=self.dtype,
        )(hidden)
