"""Wave-U-Net (Stoller et al. 2018), the fixed-grid baseline of the FNO paper."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.masking import length_mask, normalise_level
from signal_core.waveform_model import WaveformModel


@dataclasses.dataclass(frozen=True)
class WaveUNetConfig:
    """The defaults give 15.8 M parameters, against the paper's 15.7 M.

    Attributes:
      levels: How many times the rate is halved.
      growth: Channels added at each level.
      down_taps: Kernel length on the way down. Odd.
      up_taps: Kernel length on the way up. Odd.
    """

    levels: int = 12
    growth: int = 30
    down_taps: int = 15
    up_taps: int = 5

    def __post_init__(self) -> None:
        if min(dataclasses.astuple(self)) < 1 or self.down_taps * self.up_taps % 2 == 0:
            raise InputError(f"the sizes must be positive, and the taps odd, in {self}")


def decimate(x: Float[Array, "batch samples channels"]) -> Float[Array, "batch half channels"]:
    """Keeps every other sample of an even number."""
    batch, size, channels = x.shape
    return x.reshape(batch, size // 2, 2, channels)[:, :, 0]


def interpolate(x: Float[Array, "batch samples channels"]) -> Float[Array, "batch double channels"]:
    """Doubles the rate linearly, with zero after the end."""
    batch, size, channels = x.shape
    following = jnp.pad(x, ((0, 0), (0, 1), (0, 0)))[:, 1:]
    return jnp.concatenate([x, (x + following) / 2], axis=-1).reshape(batch, 2 * size, channels)


class WaveUNet(WaveformModel):
    """Its kernels are fixed in samples, so what they mean changes with the rate."""

    config: WaveUNetConfig

    @property
    def spec(self) -> InputSpec:
        return InputSpec("speech", chunk=12.0, context=1.0)

    @nn.compact
    def __call__(
        self,
        waveform: Float[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Float[Array, "batch samples"]:
        config = self.config
        batch, size = waveform.shape
        waveform, level = normalise_level(waveform, lengths)
        ends = jnp.full((batch,), size) if lengths is None else lengths

        def convolve(x: Array, depth: int, taps: int, name: str) -> Array:
            """Zero from the clip's end on, so that padding does not reach back into it."""
            features = config.growth * min(depth + 1, config.levels)
            layer = nn.Conv(features, (taps,), padding=taps // 2, dtype=self.dtype, name=name)
            inside = length_mask((ends + 2**depth - 1) // 2**depth, x.shape[1])
            return jnp.where(inside[..., None], nn.leaky_relu(layer(x), 0.2), 0)

        block = 2**config.levels
        padding = (size + block - 1) // block * block - size
        x = signal = lax.pad(waveform, 0.0, ((0, 0, 0), (0, padding, 0)))[..., None]
        skips = []
        for depth in range(config.levels):
            skips.append(convolve(x, depth, config.down_taps, f"down_{depth}"))
            x = decimate(skips[-1])
        x = convolve(x, config.levels, config.down_taps, "bottom")
        for depth in reversed(range(config.levels)):
            x = jnp.concatenate([interpolate(x), skips[depth]], axis=-1)
            x = convolve(x, depth, config.up_taps, f"up_{depth}")
        # No tanh, unlike the original: a waveform at unit RMS does not fit in [-1, 1].
        output = nn.Dense(1, name="output")(jnp.concatenate([x, signal], axis=-1))
        return lax.slice_in_dim(output[..., 0], 0, size, axis=1) * level
