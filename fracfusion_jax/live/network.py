"""The causal network, from hops of samples to hops of samples."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from fracfusion_jax.config import FracFusionConfig
from fracfusion_jax.decoders import decode
from fracfusion_jax.live.blocks import CausalFSCAM, CausalStructureBlock
from fracfusion_jax.network import top_band
from fracfusion_jax.paths import DownPath, UpPath
from signal_core.bands import RUMBLE_BINS
from signal_core.causal import CausalModel, Memory
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.level import running_level
from signal_core.stft import Framing, Spectrum, analyse, compress, synthesise, top_gain

_OFFSET_FRAMES = 30
_LONGEST_DILATION = 64
# The power of anything larger would overflow, and stay in the state for good.
_LARGEST_SAMPLE = 1e12


@dataclasses.dataclass(frozen=True)
class LiveConfig:
    """A frame is two hops, and a band has `width` channels. `FracFusionConfig` describes the rest."""

    hop: int = 256
    band_sizes: tuple[int, ...] = (4, 8, 16)
    band_counts: tuple[int, ...] = (16, 8, 8)
    width: int = 32
    dilations: tuple[int, ...] = (1, 2, 4, 1, 2, 1)
    full_band_channels: int = 8
    full_band_width: int = 192
    full_band_every: int = 2
    sample_rate: int = 16000
    top_band: bool = False

    @property
    def shared(self) -> FracFusionConfig:
        """For the layers that work within a frame, which are the offline network's."""
        return FracFusionConfig(
            frame=2 * self.hop,
            hop=self.hop,
            band_sizes=self.band_sizes,
            band_counts=self.band_counts,
            widths=(self.width,),
            sample_rate=self.sample_rate,
        )

    def __post_init__(self) -> None:
        if self.shared.bins != self.hop or not all(0 < each <= _LONGEST_DILATION for each in self.dilations):
            raise InputError(
                f"the bands must hold `hop` bins, and each dilation be from 1 to {_LONGEST_DILATION}"
            )


class LiveFracFusion(CausalModel):
    """It has the STFT view alone. The fractional one would take time, and gains speech nothing."""

    config: LiveConfig

    @property
    def spec(self) -> InputSpec:
        frame_rate = self.config.sample_rate / self.config.hop
        return InputSpec(
            "speech",
            chunk=128 / frame_rate,
            context=0.0,
            frame_rate=frame_rate,
            onnx_obstacle="a whole recording takes a loop",
            causal=True,
            round_hops=True,
        )

    def hop(self, sample_rate: int) -> int:
        return self.spec.hop(sample_rate)

    @nn.compact
    def run(
        self, hops: Float[Array, "time batch hop"], sample_rate: int, memory: Memory
    ) -> Float[Array, "time batch hop"]:
        hop, bins = hops.shape[-1], self.config.hop
        framing = Framing(2 * hop, hop, hop, reference_frame=2 * bins, causal=True)
        hops = jnp.clip(hops, -_LARGEST_SAMPLE, _LARGEST_SAMPLE)
        frames = jnp.concatenate([memory.delay(hops), hops], -1)
        mean = frames.mean(-1, keepdims=True)
        offset = memory.average(mean, jnp.full_like(mean, 1 / _OFFSET_FRAMES))
        # Digital silence has no offset to lose.
        whole = analyse(frames - jnp.where(mean != 0, offset, 0), framing)

        noisy = whole.resized(bins)
        level = running_level(noisy.power[..., RUMBLE_BINS:], memory)
        enhanced = self._enhance(noisy.scaled(1 / level), memory).scaled(level).without_lowest(RUMBLE_BINS)
        if hop > bins and self.config.top_band:
            enhanced = top_band(self.config.shared)(enhanced, whole, memory=memory)
        elif hop > bins:
            above = whole.scaled(top_gain(enhanced, noisy))
            enhanced = Spectrum(
                *(
                    jnp.concatenate([low, high[..., bins:]], -1)
                    for low, high in zip(enhanced, above, strict=True)
                )
            )
        head, tail = jnp.split(synthesise(enhanced.resized(hop), framing), 2, axis=-1)
        return head + memory.delay(tail)

    def _enhance(self, noisy: Spectrum, memory: Memory) -> Spectrum:
        config, shared = self.config, self.config.shared
        magnitude, compressed = compress(noisy, shared.compression)
        direction = compressed.scaled(1 / magnitude)
        shown = compressed.times(Spectrum(*map(memory.delay, direction)).conjugate())
        (features,) = DownPath(shared, self.dtype, name="stft_path")([magnitude, *shown])
        for index, dilation in enumerate(config.dilations):
            features = CausalFSCAM(dilation, self.dtype)(features, memory)
            if (index + 1) % config.full_band_every == 0:
                block = CausalStructureBlock(config.full_band_channels, config.full_band_width, self.dtype)
                features = block(features, memory)
        features = UpPath(shared, self.dtype, name="up_path")(features, [])
        return decode(features, compressed, direction, shared, self.dtype)
