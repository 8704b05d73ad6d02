"""Figure 1: the FracFusion network, from waveform to waveform."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from fracfusion_jax.align_fusion import EfficientAlignFusion
from fracfusion_jax.config import FracFusionConfig
from fracfusion_jax.decoders import decode
from fracfusion_jax.paths import DownPath, UpPath, local_block
from fracfusion_jax.pearson_fusion import PearsonChannelFusion
from fracfusion_jax.stfrft import FractionalTransform
from fracfusion_jax.structure import StructureAwareBlock
from signal_core.bands import LowBand
from signal_core.convolutions import TIME, shift
from signal_core.input_spec import InputSpec
from signal_core.level import mean_level, robust_level
from signal_core.masking import SILENT_POWER, length_mask, remove_mean, zero_past
from signal_core.stft import Framing, Spectrum, analyse, compress, istft, split_off_top_gain, stft, to_frames
from signal_core.top_band import TopBand
from signal_core.waveform_model import StagedModel

# The share of the network's bins that lowering the rate leaves whole.
_PASSBAND = 0.9


def top_band(config: FracFusionConfig) -> TopBand:
    return TopBand(int(_PASSBAND * config.bins), config.sample_rate / config.frame, name="top_band")


class FracFusion(StagedModel):
    """Fuses the STFT with a fractional view, and decodes a mask and a complex correction for the STFT.

    The predicted spectrum is sown into "intermediates", because the paper's loss is taken on it.
    """

    config: FracFusionConfig

    @property
    def spec(self) -> InputSpec:
        config = self.config
        return InputSpec(
            config.domain,
            config.chunk,
            config.context,
            frame_rate=config.sample_rate / config.hop if config.domain == "speech" else None,
            core_rate=config.sample_rate,
            round_hops=config.top_band,
        )

    def framing(self, sample_rate: float) -> Framing:
        config = self.config
        framing = Framing(config.frame, config.hop, config.bins, config.window)
        if config.domain != "speech":
            return framing
        return framing.at_rate(self.spec.hop(sample_rate), config.hop)

    def _low_band(self, sample_rate: int) -> LowBand | None:
        """Lowering the rate first costs a third of what three transforms at the higher one would."""
        hop = self.framing(sample_rate).hop
        return LowBand(hop, self.config.hop) if hop > self.config.hop else None

    def before(
        self, waveform: Float[Array, "batch samples"], sample_rate: int, lengths: Int[Array, " batch"] | None
    ) -> tuple[PyTree, PyTree]:
        framing, valid = self.framing(sample_rate), None
        low = waveform = (remove_mean if self.config.domain == "speech" else zero_past)(waveform, lengths)
        if lengths is not None:
            valid = length_mask(framing.frame_count(lengths), framing.frame_count(waveform.shape[1]))
            valid = valid.astype(jnp.float32)
        if band := self._low_band(sample_rate):
            low = zero_past(band.lower(waveform), None if lengths is None else band.length(lengths))
        return (low, valid), (waveform, lengths, valid)

    @nn.compact
    def after(self, result: PyTree, sample_rate: int, outer: PyTree) -> Float[Array, "batch samples"]:
        (enhanced, noisy), (waveform, lengths, valid) = result, outer
        framing, samples = self.framing(sample_rate), waveform.shape[1]
        if not (band := self._low_band(sample_rate)):
            return zero_past(istft(enhanced, framing, samples, valid), lengths)
        if self.config.top_band:
            framing = dataclasses.replace(framing, bins=framing.frame // 2)
            whole = top_band(self.config)(enhanced, stft(waveform, framing), valid)
            return zero_past(istft(whole, framing, samples, valid), lengths)
        change, rest = split_off_top_gain(enhanced, noisy, waveform, framing, valid)
        low_change = istft(change, self.framing(self.config.sample_rate), band.length(samples), valid)
        low_change = zero_past(low_change, None if lengths is None else band.length(lengths))
        return zero_past(band.restore(low_change, samples) + rest, lengths)

    @nn.compact
    def core(self, inner: PyTree, sample_rate: int) -> tuple[Spectrum, Spectrum]:
        """The enhanced STFT and the noisy one."""
        config, framing, (waveform, valid) = self.config, self.framing(sample_rate), inner
        frames = to_frames(waveform, framing)
        noisy = analyse(frames, framing)
        second = noisy
        if config.second_view == "stfrft":
            second = FractionalTransform(
                framing,
                config.kernel,
                config.initial_order,
                config.order_choice,
                config.order_bank,
                name="stfrft",
            )(frames, valid)
        if config.level == "robust":
            level = robust_level(noisy.power[..., config.rumble_bins :], valid)
        else:
            level = mean_level(noisy.power if valid is None else noisy.power * valid[..., None])
        to_unit = 1 / jnp.maximum(level, SILENT_POWER**0.5)
        enhanced = self._enhance(noisy.scaled(to_unit), second.scaled(to_unit), valid).scaled(level)
        enhanced = enhanced.without_lowest(config.rumble_bins)
        self.sow("intermediates", "spectrum", enhanced)
        return enhanced, noisy

    def _enhance(
        self, noisy: Spectrum, second: Spectrum, valid: Float[Array, "batch time"] | None
    ) -> Spectrum:
        config = self.config
        magnitude, first = compress(noisy, config.compression)
        second_magnitude, second = compress(second, config.compression)
        shown, direction = first, first.scaled(1 / magnitude)
        if config.phase == "relative":
            previous = Spectrum(*(shift(part, TIME, 1) for part in direction))
            shown, second = first.times(previous.conjugate()), second.times(direction.conjugate())

        features = self._features([magnitude, *shown], [second_magnitude, *second], valid)
        return decode(features, first, direction if config.phase == "relative" else None, config, self.dtype)

    def _features(
        self,
        first: list[Float[Array, "batch time bins"]],
        second: list[Float[Array, "batch time bins"]],
        valid: Float[Array, "batch time"] | None,
    ) -> Float[Array, "batch time bands channel"]:
        config = self.config
        *first_skips, first_view = DownPath(config, self.dtype, name="stft_path")(first, valid)
        *second_skips, second_view = DownPath(config, self.dtype, name="fractional_path")(second, valid)
        fusions = [PearsonChannelFusion()] * config.use_pcf + [
            EfficientAlignFusion(self.dtype, name="eaf")
        ] * config.use_eaf
        fused = [fusion(first_view, second_view, valid) for fusion in fusions] or [first_view, second_view]
        features = sum(fused[1:], fused[0])
        for index, dilation in enumerate(config.dilations):
            features = local_block(config, dilation, self.dtype)(features, valid)
            if config.use_structure and (index + 1) % config.full_band_every == 0:
                attend = (index + 1) % config.attention_every == 0
                features = StructureAwareBlock(
                    config.full_band_channels, config.full_band_width, dilation, attend, self.dtype
                )(features, valid)
        skips = [
            PearsonChannelFusion()(own, other, valid) if config.use_pcf else own
            for own, other in zip(first_skips, second_skips, strict=True)
        ]
        return UpPath(config, self.dtype, name="up_path")(features, skips, valid)
