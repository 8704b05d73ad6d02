"""What the radio networks share: fixed blocks at unit power, with their offset and silences set aside."""

import jax
import jax.experimental
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int

from fracfusion_jax.em.transforms import pool, power
from signal_core.input_spec import InputSpec
from signal_core.masking import normalise_level, zero_past
from signal_core.waveform_model import WaveformModel

DROPOUT = 64  # Samples.

# Colab's JAX still has it among the experimental names.
_enable_x64 = (vars(jax.experimental) | vars(jax))["enable_x64"]


class BlockModel(WaveformModel):
    """Real or complex input of any length. All arithmetic is float32, whatever `dtype` says.

    The estimate before the guard, and the guard's verdict, are sown into "intermediates" for the loss.
    """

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
        waveform = zero_past(waveform, lengths)
        blocks = jnp.pad(waveform, ((0, 0), (0, -samples % self.config.block))).reshape(-1, self.config.block)
        with _enable_x64(False):
            return self._enhance_blocks(blocks).reshape(batch, -1)[:, :samples]

    def _enhance_blocks(self, blocks: Inexact[Array, "rows block"]) -> Inexact[Array, "rows block"]:
        given = blocks
        # Dividing by the peak first keeps the squares of very small or large samples within float32.
        peak = jnp.maximum(jnp.max(jnp.abs(blocks), axis=1, keepdims=True), 1e-37)
        present = _support(blocks)
        offset = _dc_offset(blocks / peak, present) * present
        blocks, level = normalise_level(blocks / peak - offset)
        gain = jnp.sqrt(present.mean(axis=1, keepdims=True))  # To unit power where there is signal.
        estimate, trust = self.denoise_blocks(blocks * gain, present)
        estimate = (estimate * present * (level / gain) + offset) * peak
        self.sow("intermediates", "proposal", (estimate, trust))
        share = jnp.clip((trust[:, None] + 1) / 2, 0, 1)
        return share * estimate + (1 - share) * given

    def denoise_blocks(
        self, blocks: Inexact[Array, "rows block"], present: Float[Array, "rows block"]
    ) -> tuple[Inexact[Array, "rows block"], Float[Array, " rows"]]:
        """An estimate, and how far to trust it: at -1 or less the input is kept, and from 1 the estimate."""
        raise NotImplementedError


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
