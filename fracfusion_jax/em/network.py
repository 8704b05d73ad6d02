"""The `em` model: fit steady lines, filter the rest in several views, and fuse the results."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Inexact, Int

from fracfusion_jax.em import transforms
from fracfusion_jax.em.lines import Lines
from fracfusion_jax.em.noise_floor import Floor, NoiseFloor
from fracfusion_jax.em.order_search import find_rate
from fracfusion_jax.em.transforms import chirp, pool, power, to_frames
from fracfusion_jax.em.views import Fusion, View
from signal_core.input_spec import InputSpec
from signal_core.masking import length_mask, normalise_level
from signal_core.waveform_model import WaveformModel

DROPOUT = 64  # Samples.
# Repeated stages are loops and not copies, which compile sooner.
OWN_WEIGHTS: dict[str, Any] = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}


@dataclasses.dataclass(frozen=True)
class EmConfig:
    """Frame lengths count complex samples; real input has half as many of those as it has samples.

    Attributes:
      block: The samples that are processed together, and so the longest coherent integration.
      sweep_rounds: Rounds of line fitting that search for an order. Each can find one more sweep rate.
      tone_rounds: Further rounds at rate zero.
      lines: Lines fitted in each round.
      frame: The length of the framed views, which find an order for each frame.
    """

    block: int = 65_536
    sweep_rounds: int = 3
    tone_rounds: int = 1
    lines: int = 16
    frame: int = 2048
    width: int = 24
    bin_width: int = 16


class Em(WaveformModel):
    """Real or complex input of any length. All arithmetic is float32, whatever `dtype` says."""

    config: EmConfig

    @property
    def spec(self) -> InputSpec:
        return InputSpec(
            domain="radio",
            chunk=self.config.block,
            context=self.config.block // 32,
            any_length=False,
            complex_input=True,
            onnx_obstacle="it computes with complex numbers and long FFTs",
        )

    def __call__(
        self,
        waveform: Inexact[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Inexact[Array, "batch samples"]:
        waveform = waveform.astype(jnp.complex64 if jnp.iscomplexobj(waveform) else jnp.float32)
        batch, samples = waveform.shape
        if lengths is not None:
            waveform = jnp.where(length_mask(lengths, samples), waveform, 0)
        blocks = jnp.pad(waveform, ((0, 0), (0, -samples % self.config.block))).reshape(-1, self.config.block)
        with jax.enable_x64(False):
            return self._enhance_blocks(blocks).reshape(batch, -1)[:, :samples]

    def _enhance_blocks(self, blocks: Inexact[Array, "rows block"]) -> Inexact[Array, "rows block"]:
        # Dividing by the peak first keeps the squares of very small or large samples within float32.
        peak = jnp.maximum(jnp.max(jnp.abs(blocks), axis=1, keepdims=True), 1e-37)
        present = _support(blocks)
        offset = _dc_offset(blocks / peak, present) * present
        blocks, level = normalise_level(blocks / peak - offset)
        gain = jnp.sqrt(present.mean(axis=1, keepdims=True))  # To unit power where there is signal.
        if jnp.iscomplexobj(blocks):
            clean = self.denoise(blocks * gain, present)
        else:
            clean = transforms.to_real(self.denoise(transforms.to_complex(blocks * gain), pool(present, 2)))
        return (clean * present * (level / gain) + offset) * peak

    @nn.compact
    def denoise(
        self, signal: Complex[Array, "batch size"], present: Float[Array, "batch size"]
    ) -> Complex[Array, "batch size"]:
        config, size = self.config, signal.shape[1]
        floor = NoiseFloor(32, name="floor")(signal, present)
        rest, rate = self._subtract_lines(signal, present, floor)

        frames = jax.lax.stop_gradient(to_frames(rest, config.frame))
        whitening = jnp.repeat(jnp.exp(-jax.lax.stop_gradient(floor.log_power)), frames.shape[1], axis=0)
        frame_rates = find_rate(frames.reshape(-1, config.frame), whitening).reshape(frames.shape[:2])

        estimates = []
        for name, frame, rates in (("long", size, rate[:, None]), ("framed", config.frame, frame_rates)):
            # Each length is seen at the order that was found and at order 1, which is rate 0.
            views = nn.scan(View, in_axes=(0, nn.broadcast, nn.broadcast), **OWN_WEIGHTS)
            view = views(frame, config.width, config.bin_width, name=name)
            estimates.append(view(rest, jnp.stack([rates, jnp.zeros_like(rates)]), present, floor)[1])
        fusion = Fusion(config.width, config.bin_width, name="fusion")
        return signal - rest + fusion(jnp.concatenate([rest[None], *estimates]), present, floor)

    def _subtract_lines(self, signal: Array, present: Array, floor: Floor) -> tuple[Array, Array]:
        """What the lines leave, and the chirp rate of the first sweep that was found."""
        config = self.config

        def fit(lines: Lines, rest: Array, index: Array) -> tuple[Array, Array]:
            def search(rest: Array) -> tuple[Array, Array]:
                # Later rounds count steady signals as noise, or those would hide weaker sweeps.
                background = jax.lax.stop_gradient(jnp.where(index == 0, floor.log_power, floor.log_mean))
                rate = find_rate(rest, jnp.exp(-background))
                return rate, chirp(rate, rest.shape[1])

            def no_sweep(rest: Array) -> tuple[Array, Array]:
                return jnp.zeros(len(rest)), jnp.ones_like(rest)

            rate, sweep = jax.lax.cond(
                index < config.sweep_rounds, search, no_sweep, jax.lax.stop_gradient(rest)
            )
            return rest - sweep * lines(rest * sweep.conj(), rate, present, floor), rate

        rounds = jnp.arange(config.sweep_rounds + config.tone_rounds)
        rest, rates = nn.scan(fit, **OWN_WEIGHTS)(Lines(config.lines, 32, name="lines"), signal, rounds)
        return rest, jnp.take_along_axis(rates, jnp.argmax(rates != 0, axis=0)[None], axis=0)[0]


def _support(blocks: Inexact[Array, "batch size"]) -> Float[Array, "batch size"]:
    """0 over digital silence, at either end or in a dropout, which says nothing of the noise. Never all 0."""
    time, sounding = jnp.arange(blocks.shape[1]), blocks != 0
    first = jnp.argmax(sounding, axis=1, keepdims=True)
    last = jnp.max(jnp.where(sounding, time, 0), axis=1, keepdims=True)
    nearby = jnp.repeat(sounding.reshape(len(blocks), -1, DROPOUT).any(axis=-1), DROPOUT, axis=1)
    return ((time == first) | (nearby & (time > first) & (time <= last))).astype(jnp.float32)


def _dc_offset(
    blocks: Inexact[Array, "batch size"], present: Float[Array, "batch size"]
) -> Inexact[Array, "batch 1"]:
    """The mean, if it stands 20 dB above the next few frequencies, and so is not low-frequency noise."""
    coarse, share = pool(blocks, DROPOUT), pool(present, DROPOUT)
    count = share.sum(axis=1, keepdims=True)
    mean = coarse.sum(axis=1, keepdims=True) / count
    slow = jnp.cos(jnp.pi * jnp.arange(1, 9)[:, None] * (jnp.cumsum(share, axis=1) / count)[:, None])
    wander = power(jnp.sum(slow * (coarse - mean * share)[:, None], axis=-1) / count)
    return jnp.where(power(mean) > 100 * 2 * wander.mean(axis=1, keepdims=True), mean, 0)
