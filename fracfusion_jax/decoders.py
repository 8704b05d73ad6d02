"""Figure 1: the magnitude-mask decoder and the complex-spectrum decoder."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from fracfusion_jax.config import FracFusionConfig
from signal_core.convolutions import pointwise
from signal_core.stft import Spectrum, compress

# Above 1, so that passing a bin unchanged is not at the sigmoid's limit.
LARGEST_MASK = 1.2


class BandsToBins(nn.Module):
    """Turns each band's features into `planes` values for each of its bins. Starts at zero."""

    config: FracFusionConfig
    planes: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch time bands channel"]
    ) -> list[Float[Array, "batch time bins"]]:
        batch, time = features.shape[:2]
        groups, start = [], 0
        for size, count in zip(self.config.band_sizes, self.config.band_counts, strict=True):
            layer = pointwise(self.planes * size, kernel_init=nn.initializers.zeros, dtype=self.dtype)
            parts = jnp.split(layer(features[:, :, start : start + count]), self.planes, axis=-1)
            groups.append([part.reshape(batch, time, count * size) for part in parts])
            start += count
        return [jnp.concatenate(plane, -1).astype(jnp.float32) for plane in zip(*groups, strict=True)]


class MaskDecoder(nn.Module):
    """A real gain for each bin of the compressed spectrum."""

    config: FracFusionConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: Float[Array, "batch time bands channel"]) -> Float[Array, "batch time bins"]:
        (logits,) = BandsToBins(self.config, 1, self.dtype)(features)
        return LARGEST_MASK * nn.sigmoid(logits + 1)


class ComplexDecoder(nn.Module):
    """A complex correction for each bin, which is what can change its phase."""

    config: FracFusionConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, features: Float[Array, "batch time bands channel"]) -> Spectrum:
        real, imag = BandsToBins(self.config, 2, self.dtype)(features)
        return Spectrum(0.1 * real, 0.1 * imag)


def decode(
    features: Float[Array, "batch time bands channel"],
    compressed: Spectrum,
    direction: Spectrum | None,
    config: FracFusionConfig,
    dtype: DTypeLike,
) -> Spectrum:
    """The enhanced spectrum, by decoders that join the calling module. `direction` turns the correction."""
    masked = compressed.scaled(MaskDecoder(config, dtype, name="mask_decoder")(features))
    correction = ComplexDecoder(config, dtype, name="complex_decoder")(features)
    correction = correction if direction is None else correction.times(direction)
    return compress(jax.tree.map(jnp.add, masked, correction), 1 / config.compression)[1]
