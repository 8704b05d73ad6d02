"""The architecture `em`, of the first release's radio model: lines, four views and no guard."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Inexact

from fracfusion_jax.em import transforms
from fracfusion_jax.em.blocks import BlockModel
from fracfusion_jax.em.lines import Lines
from fracfusion_jax.em.noise_floor import Floor, NoiseFloor
from fracfusion_jax.em.order_search import search
from fracfusion_jax.em.transforms import chirp, pool, to_frames
from fracfusion_jax.em.views import Fusion, View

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


class Em(BlockModel):
    config: EmConfig

    def denoise_blocks(
        self, blocks: Inexact[Array, "rows block"], present: Float[Array, "rows block"]
    ) -> tuple[Inexact[Array, "rows block"], Float[Array, " rows"]]:
        if jnp.iscomplexobj(blocks):
            return self.denoise(blocks, present), jnp.ones(len(blocks))
        estimate = self.denoise(transforms.to_complex(blocks), pool(present, 2))
        return transforms.to_real(estimate), jnp.ones(len(blocks))

    @nn.compact
    def denoise(
        self, signal: Complex[Array, "batch size"], present: Float[Array, "batch size"]
    ) -> Complex[Array, "batch size"]:
        config, size = self.config, signal.shape[1]
        floor = NoiseFloor(32, name="floor")(signal, present)
        rest, rate = self._subtract_lines(signal, present, floor)

        frames = jax.lax.stop_gradient(to_frames(rest, config.frame))
        whitening = jnp.repeat(jnp.exp(-jax.lax.stop_gradient(floor.log_power)), frames.shape[1], axis=0)
        frame_rates = search(frames.reshape(-1, config.frame), whitening)[0].reshape(frames.shape[:2])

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
            def find_sweep(rest: Array) -> tuple[Array, Array]:
                # Later rounds count steady signals as noise, or those would hide weaker sweeps.
                background = jax.lax.stop_gradient(jnp.where(index == 0, floor.log_power, floor.log_mean))
                rate, _ = search(rest, jnp.exp(-background))
                return rate, chirp(rate, rest.shape[1])

            def no_sweep(rest: Array) -> tuple[Array, Array]:
                return jnp.zeros(len(rest)), jnp.ones_like(rest)

            rate, sweep = jax.lax.cond(
                index < config.sweep_rounds, find_sweep, no_sweep, jax.lax.stop_gradient(rest)
            )
            return rest - sweep * lines(rest * sweep.conj(), rate, present, floor).signal, rate

        rounds = jnp.arange(config.sweep_rounds + config.tone_rounds)
        rest, rates = nn.scan(fit, **OWN_WEIGHTS)(Lines(config.lines, 32, name="lines"), signal, rounds)
        return rest, jnp.take_along_axis(rates, jnp.argmax(rates != 0, axis=0)[None], axis=0)[0]
