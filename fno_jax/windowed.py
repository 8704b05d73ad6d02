"""A Fourier operator on short windows, whose one set of weights suits every sample rate.

Windows are 40 ms long at any rate, so mode k is always 25 k Hz. As in equation 1 the modes are multiplied by
a kernel R, but here a network chooses R for each window from the second of sound on either side of it,
and from each band's average over the input.
"""

import dataclasses
import functools
import typing

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int, PyTree

from fno_jax.modes import FILTER_SIZE, apply_filters, describe
from signal_core.bands import RUMBLE_BINS
from signal_core.convolutions import FREQ, TIME, DenseTaps, pointwise
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.level import LevelRule, mean_level, robust_level
from signal_core.masking import (
    length_mask,
    mean_over_time,
    normalise_level,
    remove_mean,
    zero_padding,
)
from signal_core.stft import Framing, Spectrum, istft, istft_with_rest, stft
from signal_core.top_band import TopBand
from signal_core.waveform_model import StagedModel

REFERENCE_RATE = 16000
# 288 modes reach 7.2 kHz. Resamplers roll off above that, each in its own way.
FRAMING = Framing(frame=640, hop=320, bins=288)
FRAME_RATE = REFERENCE_RATE / FRAMING.hop

# Modes are taken in groups of 100 Hz. Up to 2.4 kHz, where harmonics are distinct, a group is a band.
# Above that, four groups make one.
MODES_A_GROUP = 4
GROUPS = FRAMING.bins // MODES_A_GROUP
NARROW_BANDS = 24
GROUPS_A_WIDE_BAND = 4

_small = nn.initializers.variance_scaling(0.03, "fan_in", "normal")


@dataclasses.dataclass(frozen=True)
class WindowedFNOConfig:
    """The size of the network that chooses the kernel.

    Attributes:
      group_width: Channels for each 100 Hz group, on the way in and out.
      width: Channels for each band.
      full_band_width: Channels of the layers that see every band at once.
      dilations: One block for each. A block reaches three times this many windows each way.
      level: What the modes are divided by. One click can set the "mean" level, but not the "robust" one.
      top_band: Input above 16 kHz has a `TopBand` for what lies over the modes.
    """

    group_width: int = 32
    width: int = 48
    full_band_width: int = 160
    dilations: tuple[int, ...] = (1, 2, 4, 8, 2, 1)
    level: LevelRule = "mean"
    top_band: bool = False

    def __post_init__(self) -> None:
        if min(self.group_width, self.width, self.full_band_width, *self.dilations) < 1:
            raise InputError(f"the sizes must be positive in {self}")
        if self.level not in typing.get_args(LevelRule):
            raise InputError(f"level must be one of {typing.get_args(LevelRule)}, not {self.level!r}")


class Block(nn.Module):
    """Convolutions shared by all bands, then a mixing of every band with every other."""

    dilation: int
    full_band_width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch time band width"], valid: Float[Array, "batch time"] | None
    ) -> Float[Array, "batch time band width"]:
        batch, time, bands, width = x.shape
        dense = functools.partial(pointwise, dtype=self.dtype)
        taps = functools.partial(DenseTaps, dtype=self.dtype)
        norm = nn.RMSNorm(use_scale=False, dtype=self.dtype)

        y = zero_padding(norm(x), valid)
        # Steady noise shows in a band's average over the whole input.
        average = mean_over_time(y.reshape(batch, time, bands * width), valid).reshape(batch, 1, bands, width)
        gate = 2 * nn.sigmoid(dense(width, name="gate")(average))
        y = nn.hard_swish(taps(width, TIME, self.dilation, name="along_time")(y)) * gate
        x += taps(width, FREQ, kernel_init=_small, name="along_frequency")(y)

        y = dense(4, use_bias=False, name="full_band_in")(x).reshape(batch, time, 1, bands * 4)
        y = zero_padding(norm(y), valid)
        y = nn.hard_swish(taps(self.full_band_width, TIME, 2 * self.dilation, name="full_band")(y))
        y = dense(bands * 4, name="full_band_back")(y).reshape(batch, time, bands, 4)
        return x + dense(width, use_bias=False, kernel_init=_small, name="full_band_out")(y)


class KernelNetwork(nn.Module):
    """From a description of each mode to the filter for it. It never learns the sample rate."""

    config: WindowedFNOConfig
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch time freq feature"], valid: Float[Array, "batch time"] | None
    ) -> Float[Array, "batch time freq taps"]:
        config = self.config
        batch, time, _, feature_count = features.shape
        dense = functools.partial(pointwise, dtype=self.dtype)
        wide_bands = (GROUPS - NARROW_BANDS) // GROUPS_A_WIDE_BAND
        wide_width = GROUPS_A_WIDE_BAND * config.group_width

        groups = features.reshape(batch, time, GROUPS, MODES_A_GROUP * feature_count)
        position = self.param("position", nn.initializers.normal(0.1), (GROUPS, config.group_width))
        groups = nn.hard_swish(dense(config.group_width, name="lift")(groups) + position.astype(self.dtype))
        narrow = dense(config.width, name="narrow_in")(groups[:, :, :NARROW_BANDS])
        wide = groups[:, :, NARROW_BANDS:].reshape(batch, time, wide_bands, wide_width)
        x = jnp.concatenate([narrow, dense(config.width, name="wide_in")(wide)], axis=2)

        for index, dilation in enumerate(config.dilations):
            x = Block(dilation, config.full_band_width, self.dtype, name=f"block_{index}")(x, valid)

        x = nn.RMSNorm(dtype=self.dtype, name="final_norm")(x)
        narrow = dense(config.group_width, name="narrow_out")(x[:, :, :NARROW_BANDS])
        wide = dense(wide_width, name="wide_out")(x[:, :, NARROW_BANDS:])
        wide = wide.reshape(batch, time, GROUPS - NARROW_BANDS, config.group_width)
        groups = nn.hard_swish(groups + jnp.concatenate([narrow, wide], axis=2))
        filters = dense(FILTER_SIZE * MODES_A_GROUP, kernel_init=nn.initializers.zeros, name="filters")
        return filters(groups).reshape(batch, time, FRAMING.bins, FILTER_SIZE)


class WindowedFNO(StagedModel):
    """Works on the input's own samples. Without a top band, the rest follows the gain of its top modes."""

    config: WindowedFNOConfig

    @property
    def spec(self) -> InputSpec:
        reach = 3 * sum(self.config.dilations) + 3
        # The outer half of the receptive field changes the output by less than the chunk's own averages do.
        context = reach // 2 / FRAME_RATE
        return InputSpec(
            "speech", chunk=max(11.2, 16 * context), context=context, frame_rate=FRAME_RATE, core_rate=1
        )

    def _framing(self, sample_rate: int) -> Framing:
        """With the bins above the modes too, if a top band is to clean them."""
        framing = FRAMING.at_rate(sample_rate, REFERENCE_RATE)
        whole = self.config.top_band and framing.hop > FRAMING.hop
        return dataclasses.replace(framing, bins=framing.hop) if whole else framing

    def before(
        self, waveform: Float[Array, "batch samples"], sample_rate: int, lengths: Int[Array, " batch"] | None
    ) -> tuple[PyTree, PyTree]:
        framing = self._framing(sample_rate)
        # This only keeps float32 in range. The level that the network sees is that of the modes, which
        # does not depend on how much lies above them.
        waveform, scale = normalise_level(remove_mean(waveform, lengths), lengths)
        noisy = stft(waveform, framing)
        valid = None
        if lengths is not None:
            valid = length_mask(framing.frame_count(lengths), noisy.real.shape[1]).astype(jnp.float32)
        return (noisy.resized(FRAMING.bins), valid), (noisy, valid, waveform, scale)

    @nn.compact
    def core(self, inner: PyTree, sample_rate: int) -> Spectrum:
        noisy, valid = inner
        power = noisy.power[..., RUMBLE_BINS:]
        level = robust_level(power, valid) if self.config.level == "robust" else mean_level(power)
        features = describe(noisy.scaled(1 / jnp.maximum(level, 1e-6)))
        filters = KernelNetwork(self.config, self.dtype, name="kernel_network")(features, valid)
        return apply_filters(noisy, filters).without_lowest(RUMBLE_BINS)

    @nn.compact
    def after(self, result: PyTree, sample_rate: int, outer: PyTree) -> Float[Array, "batch samples"]:
        framing, (noisy, valid, waveform, scale) = self._framing(sample_rate), outer
        if framing.bins == FRAMING.bins:
            return istft_with_rest(result, noisy, waveform, framing) * scale
        top_band = TopBand(FRAMING.bins, REFERENCE_RATE / FRAMING.frame, name="top_band")
        return istft(top_band(result, noisy, valid), framing, waveform.shape[1]) * scale
