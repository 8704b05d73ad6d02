"""Figure 1: the down path that each view has, and the up path that they share."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fracfusion_jax.config import FracFusionConfig
from fracfusion_jax.structure import FSCAM, PlainBlock
from signal_core.convolutions import pointwise


def local_block(config: FracFusionConfig, dilation: int, dtype: DTypeLike) -> FSCAM | PlainBlock:
    if config.use_structure:
        return FSCAM(dilation, config.separable, config.expansion, config.norm, dtype)
    return PlainBlock(dilation, dtype, config.plain_width)


class DownPath(nn.Module):
    """Gathers bins into bands, then halves the bands level by level. Returns every level's features."""

    config: FracFusionConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, planes: list[Float[Array, "batch time bins"]], valid: Float[Array, "batch time"] | None = None
    ) -> list[Float[Array, "batch time _ _"]]:
        config = self.config
        batch, time, _ = planes[0].shape
        groups, start = [], 0
        for size, count in zip(config.band_sizes, config.band_counts, strict=True):
            bands = [
                plane[..., start : start + size * count].reshape(batch, time, count, size) for plane in planes
            ]
            groups.append(
                pointwise(config.widths[0], use_bias=False, dtype=self.dtype)(jnp.concatenate(bands, -1))
            )
            start += size * count
        band_bias = self.param(
            "band_bias", nn.initializers.normal(0.3), (sum(config.band_counts), config.widths[0])
        )
        features = nn.hard_swish(jnp.concatenate(groups, axis=2) + band_bias.astype(self.dtype))
        levels = []
        for width in config.widths[1:]:
            features = local_block(config, 1, self.dtype)(features, valid)
            levels.append(features)
            features = pointwise(width, dtype=self.dtype)(
                features.reshape(batch, time, features.shape[2] // 2, 2 * features.shape[3])
            )
        return [*levels, features]


class UpPath(nn.Module):
    """Doubles the bands level by level, adding the down paths' features at each."""

    config: FracFusionConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time freq channel"],
        skips: list[Float[Array, "batch time _ _"]],
        valid: Float[Array, "batch time"] | None = None,
    ) -> Float[Array, "batch time bands width"]:
        for skip in reversed(skips):
            doubled = pointwise(2 * skip.shape[-1], dtype=self.dtype)(features).reshape(skip.shape)
            features = local_block(self.config, 1, self.dtype)(doubled + skip, valid)
        return nn.hard_swish(pointwise(3 * features.shape[-1] // 2, dtype=self.dtype)(features))
