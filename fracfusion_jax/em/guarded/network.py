"""Blank impulses, fit steady lines, filter the rest in two views and fuse them; keep that if it helps."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float, Inexact

from fracfusion_jax.em import transforms
from fracfusion_jax.em.blocks import BlockModel
from fracfusion_jax.em.guarded.envelope import Limiter
from fracfusion_jax.em.guarded.fusion import Fusion
from fracfusion_jax.em.guarded.guard import Guard, echo, power_and_kurtosis
from fracfusion_jax.em.guarded.impulses import Blanker
from fracfusion_jax.em.guarded.noise_map import Noise, local_floor
from fracfusion_jax.em.guarded.planes import means, planes
from fracfusion_jax.em.guarded.views import View, frame_rates
from fracfusion_jax.em.layers import log, squash
from fracfusion_jax.em.lines import Lines
from fracfusion_jax.em.noise_floor import BINS, Floor
from fracfusion_jax.em.order_search import search
from fracfusion_jax.em.transforms import chirp, frame_weight, from_frames, power, to_frames
from fracfusion_jax.em.waves import lone_wave
from signal_core.fft import fft, ifft

# Over the mean power. The best of N sweeps through noise alone reaches about ln N.
_SWEEP_HEIGHT = 26.0
# Noise powers that the lines may explain beyond a lone wave. A second signal would be more.
_BEYOND_A_WAVE = 20.0


@dataclasses.dataclass(frozen=True)
class GuardedEmConfig:
    """Frame lengths count complex samples; real input has half as many of those as it has samples.

    Attributes:
      block: The samples that are processed together, and so the longest coherent integration.
      rounds: The most rounds of line fitting. All but the last can find one more sweep rate.
      lines: Lines fitted in each round.
      frame: The length of the framed view, which has an order for each frame.
      waves: A lone sine, triangle or square in real input is fitted as one shape, in place of its lines.
    """

    block: int = 65_536
    rounds: int = 5
    lines: int = 16
    frame: int = 2048
    view_width: int = 16
    width: int = 24
    waves: bool = False


class _Progress(NamedTuple):
    rest: Complex[Array, "batch size"]
    fitting: Bool[Array, ""]  # Whether the last round found anything, in any row.
    searching: Bool[Array, ""]
    rate: Float[Array, " batch"]  # Of the first sweep that a steady line does not fit.
    findings: Float[Array, "4 batch"]
    first_rate: Float[Array, " batch"]  # Of the strongest line.


class _Parts(NamedTuple):
    wave: Float[Array, "rows block"]
    signal: Complex[Array, "rows size"]  # Without the wave.
    floor: Floor
    lines: _Progress


def _with_a_wave(
    parts: _Parts, blocks: Float[Array, "rows block"], present: Float[Array, "rows block"], gain: Array
) -> _Parts:
    """Puts a lone wave in place of the lines, where that is as good. The signal came from `blocks * gain`."""
    lines = parts.lines

    def fit() -> _Parts:
        wave = lone_wave(blocks, present, lines.first_rate / 4)  # The complex signal has half the rate.
        bare = transforms.to_complex((blocks - wave) * gain)
        left, by_lines = (power(part).sum(1) for part in (bare, lines.rest))
        better = wave.any(1) & (left < by_lines + _BEYOND_A_WAVE * 2 * left / present.sum(1))

        def choose(new: Array, old: Array) -> Array:
            return jnp.where(better.reshape(-1, *[1] * (old.ndim - 1)), new, old)

        floor = jax.tree.map(choose, local_floor(jax.lax.stop_gradient(bare), means(present, 2)), parts.floor)
        one_line = lines.findings.at[3].set(choose(jnp.log(2.0), lines.findings[3]))
        rest = lines._replace(rest=choose(bare, lines.rest), findings=one_line)
        return _Parts(choose(wave, parts.wave), choose(bare, parts.signal), floor, rest)

    return jax.lax.cond(lines.findings[1].max() > 0.5, fit, lambda: parts)


class GuardedEm(BlockModel):
    config: GuardedEmConfig

    @nn.compact
    def denoise_blocks(
        self, blocks: Inexact[Array, "rows block"], present: Float[Array, "rows block"]
    ) -> tuple[Inexact[Array, "rows block"], Float[Array, " rows"]]:
        config, real = self.config, not jnp.iscomplexobj(blocks)
        gain = Blanker(12, name="blanker")(blocks)
        blanked, whole = blocks * gain, present
        fill = present.mean(axis=1)
        left, kurtosis = power_and_kurtosis(jax.lax.stop_gradient(blanked), fill)
        signal = blanked * jax.lax.rsqrt(left)[:, None]  # Impulses may have held nearly all of the power.
        if real:
            signal, present = transforms.to_complex(signal), means(present, 2)

        local = local_floor(jax.lax.stop_gradient(signal), present)
        lines = self._fit_lines(signal, present, local)
        wave: Array | float = 0.0
        if real and config.waves:
            parts = _Parts(jnp.zeros_like(blocks), signal, local, lines)
            wave, signal, local, lines = _with_a_wave(
                parts, blocks, whole, gain * jax.lax.rsqrt(left)[:, None]
            )
        findings = planes(jnp.log(fill) / 3, jnp.log(left) / 3, jnp.float32(real), kurtosis)
        findings = jnp.concatenate([findings, lines.findings])
        spectra = fft(to_frames(lines.rest, BINS))
        share = frame_weight(means(present, 16), BINS // 16)
        noise, of_noise = Noise(32, real, name="noise")(
            jax.lax.stop_gradient(spectra), share, local, findings
        )

        rates = frame_rates(*jax.lax.stop_gradient((spectra, noise.whitening())), config.frame)
        long = View(signal.shape[1], config.view_width, name="long")(lines.rest, lines.rate[:, None], noise)
        framed = View(config.frame, config.view_width, name="framed")(lines.rest, rates, noise)
        removed, of_fusion = Fusion(config.width, name="fusion")(
            spectra, jnp.stack([long.estimate, framed.estimate]), noise
        )
        estimate = signal - from_frames(ifft(removed))
        estimate *= Limiter(16, name="limiter")(
            estimate, log(jax.lax.stop_gradient(noise.spectrum).mean(-1)), framed.passed
        )
        estimate = wave + (transforms.to_real(estimate) if real else estimate) * jnp.sqrt(left)[:, None]

        kept, _ = power_and_kurtosis(estimate, fill)
        dropped, kurtosis = power_and_kurtosis(blanked - estimate, fill)
        outcome = planes(
            log(kept / left + 1e-5) / 4 + 1, log(dropped / left) / 4 + 1, kurtosis, echo(long.snr[:, 0])
        )
        return estimate, Guard(64, name="guard")(
            findings, of_noise, of_fusion, jax.lax.stop_gradient(outcome)
        )

    def _fit_lines(self, signal: Array, present: Array, floor: Floor) -> _Progress:
        """Rounds stop once they find nothing, so plain noise costs one, and a single sweep two."""
        last, (batch, size) = self.config.rounds - 1, signal.shape

        def fit(lines: Lines, so_far: _Progress, index: Array) -> _Progress:
            def find_sweep(rest: Array) -> Array:
                # Later rounds count steady signals as noise, or those would hide weaker sweeps.
                rate, height = search(rest, jnp.exp(-floor.log_power), skip_steady=index > 0)
                return jnp.where(height > _SWEEP_HEIGHT, rate, 0)

            rest = so_far.rest
            searching = so_far.searching & (index < last)
            rate = jax.lax.cond(
                searching, find_sweep, lambda _: jnp.zeros(batch), jax.lax.stop_gradient(rest)
            )
            sweep = chirp(rate, size)
            found = lines(rest * sweep.conj(), rate, present, floor)
            belief, strength = jax.lax.stop_gradient((found.belief, found.strength))
            swept, believed = rate != 0, belief.max(-1)
            evidence = [squash(strength[:, 0] - 3), believed, believed * swept, jnp.log1p(belief.sum(-1))]
            return _Progress(
                rest - sweep * found.signal,
                jnp.any(swept | (strength[:, 0] > 3.2) & ((index == 0) | (belief.sum(-1) > 1.5))),
                (index == 0) | swept.any(),
                jnp.where((so_far.rate == 0) & (found.unsteadiness > 0.7), rate, so_far.rate),
                jnp.maximum(so_far.findings, jnp.stack(evidence)),
                jnp.where(index == 0, rate, so_far.first_rate),
            )

        def one_round(lines: Lines, so_far: _Progress, index: Array) -> tuple[_Progress, None]:
            if self.is_initializing():
                return fit(lines, so_far, index), None
            return nn.cond(so_far.fitting, fit, lambda _, same, __: same, lines, so_far, index), None

        none = jnp.zeros(batch)
        start = _Progress(signal, jnp.bool(True), jnp.bool(True), none, jnp.zeros((4, batch)), none)
        rounds = nn.scan(one_round, variable_broadcast="params", split_rngs={"params": False})
        return rounds(Lines(self.config.lines, 32, name="lines"), start, jnp.arange(last + 1))[0]
