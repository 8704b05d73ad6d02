"""A small network for what lies above a speech network's band, guided by what that network did below."""

import functools
import math
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from signal_core.causal import Memory
from signal_core.convolutions import FREQ, TIME, DenseTaps, pointwise, shift
from signal_core.masking import SILENT_POWER
from signal_core.stft import Spectrum

TOP_HERTZ = 24_000
_BAND_HERTZ = 1000
_LOW_BANDS = 14
_FRAME_WIDTH, _BAND_WIDTH = 96, 24
_REACHES = (2, 5)  # In frames.
# Bins this far under their frame's mean power (80 dB) all look alike, however they came to be empty.
_FLOOR = 1e-8
_FASTEST_RATE = 0.1


class _WholeClip:
    """Time is the second axis, and all of it is in view."""

    def average(self, values: Array, weight: Array) -> Array:
        total = jnp.sum(weight, TIME, keepdims=True) + 1e-6
        return jnp.sum(weight * values, TIME, keepdims=True) / total

    def neighbours(self, values: Array, frames: int = 1) -> tuple[Array, Array]:
        return shift(values, TIME, frames), shift(values, TIME, -frames)


class _SoFar:
    """Time is the first axis, and only the past is in view."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def average(self, values: Array, weight: Array) -> Array:
        # The mean of ones tells how much of the mean of the values is still its starting zero.
        joined = jnp.concatenate([values, jnp.ones_like(weight)], -1)
        means = self._memory.average(joined, jnp.broadcast_to(_FASTEST_RATE * weight, joined.shape))
        return means[..., :-1] / (means[..., -1:] + 1e-9)

    def neighbours(self, values: Array) -> tuple[Array, Array]:
        return self._memory.delay(values), self._memory.average(values, jnp.full_like(values, 0.3))


def _branch(inputs: Array, width: int, name: str, bias: Array | float = 0.0) -> Array:
    """Two layers that join the calling module, and start by adding nothing."""
    hidden = nn.hard_swish(pointwise(width, name=f"{name}_in")(inputs) + bias)
    return pointwise(width, use_bias=False, kernel_init=nn.initializers.zeros, name=f"{name}_out")(hidden)


def _in_context(
    hidden: Float[Array, "*frames band channel"],
    frame: Float[Array, "*frames width"],
    pause: Float[Array, "*frames 1"],
    heard: Float[Array, "*frames 1"],
    time: _WholeClip,
) -> Float[Array, "*frames band channel"]:
    """What each band holds in this talker's sibilants, and in the pauses, tells which a frame is like."""

    def by_band(parts: Sequence[Array]) -> Array:
        return jnp.concatenate([part.reshape(*part.shape[:-1], *hidden.shape[-2:]) for part in parts], -1)

    sibilant = nn.sigmoid(pointwise(1, name="sibilant")(frame)) * heard
    flat = hidden.reshape(*heard.shape[:-1], math.prod(hidden.shape[-2:])) * heard
    usual = by_band([time.average(flat, weight) for weight in (sibilant, pause)])
    around = by_band([flat, *time.neighbours(flat)])
    return _branch(around, _BAND_WIDTH, "band_context", pointwise(_BAND_WIDTH, name="usual")(usual))


class TopBand(nn.Module):
    """Turns down each bin from `first` up, by its 1 kHz band's gain and by how it stands out in that band.

    Of the main network it reads only how much was kept and removed, band by band. Those keep their meaning
    when that network is tuned further, as its hidden layers would not.
    """

    first: int
    bin_hertz: float

    @nn.compact
    def __call__(
        self,
        enhanced: Spectrum,
        whole: Spectrum,
        valid: Float[Array, "batch time"] | None = None,
        memory: Memory | None = None,
    ) -> Spectrum:
        """`enhanced` below `first`, and the cleaned `whole` above. With `memory` it is causal, time first."""
        *outer, bins = whole.real.shape
        size = round(_BAND_HERTZ / self.bin_hertz)
        bands = max(math.ceil((TOP_HERTZ - self.first * self.bin_hertz) / _BAND_HERTZ), 1)
        top = whole.from_bin(self.first)
        power = top.resized(bands * size).power.reshape(*outer, bands, size)

        kept, given = (part.resized(self.first // _LOW_BANDS * _LOW_BANDS) for part in (enhanced, whole))
        removed = jax.tree.map(jnp.subtract, given, kept)
        low = jnp.concatenate(
            [part.power.reshape(*outer, _LOW_BANDS, -1).mean(-1) for part in (kept, removed)], -1
        )
        gain = self._gain(low, power, valid, _WholeClip() if memory is None else _SoFar(memory))
        gain = gain.reshape(*outer, bands * size)[..., : bins - self.first]
        if ultrasound := bins - self.first - gain.shape[-1]:
            last = gain[..., -size:].mean(-1, keepdims=True)
            gain = jnp.concatenate([gain, jnp.broadcast_to(last, (*outer, ultrasound))], -1)
        joined = zip(enhanced.resized(self.first), top.scaled(gain), strict=True)
        return Spectrum(*(jnp.concatenate(parts, -1) for parts in joined))

    def _gain(
        self,
        low: Float[Array, "*frames low"],
        power: Float[Array, "*frames band bin"],
        valid: Float[Array, "batch time"] | None,
        time: _WholeClip | _SoFar,
    ) -> Float[Array, "*frames band bin"]:
        band_power = power.mean(-1)
        frame_power = low.mean(-1, keepdims=True) + band_power.mean(-1, keepdims=True)
        heard = (frame_power > SILENT_POWER) * (1.0 if valid is None else valid[..., None])
        floor = _FLOOR * frame_power + SILENT_POWER
        # Natural logarithms of power. Less `level`, they do not depend on the recording's.
        level, bins = jnp.log(frame_power + SILENT_POWER), jnp.log(power + floor[..., None])
        typical, total = bins.mean(-1), jnp.log(band_power + floor)

        low = jnp.log(low + floor)
        frame = jnp.concatenate([low, typical], -1) - level
        frame = nn.hard_swish(pointwise(_FRAME_WIDTH, name="frame")(frame / 4 + 1.5)) * heard

        # Averages over the frames that the network takes for pauses, and for speech. Each bin has the first,
        # which shows a tone. How the noise below departs from its own tells how the noise above does.
        weights = nn.sigmoid(pointwise(power.shape[-2] + 2, name="weights")(frame)) * heard
        pause, low_pause, speaking = weights[..., :-2], weights[..., -2:-1], weights[..., -1:]
        noise = time.average(bins, pause[..., None])
        noise_typical = noise.mean(-1)
        peaks = noise - noise_typical[..., None]
        above_noise = (typical - noise_typical) / 2 * heard
        speech_above_noise = time.average(above_noise, speaking)
        low_above_noise = (low - time.average(low, low_pause)) / 3 * heard

        context = [frame, *time.neighbours(frame), low_above_noise, above_noise]
        frame += nn.hard_swish(pointwise(_FRAME_WIDTH, name="frame_context")(jnp.concatenate(context, -1)))
        if isinstance(time, _WholeClip):
            # A burst of noise and a sibilant differ most in what comes before and after them.
            for reach in _REACHES:
                around = jnp.concatenate([frame, *time.neighbours(frame * heard, reach)], -1)
                frame += _branch(around, _FRAME_WIDTH, f"reach_{reach}")
        described = [(typical - level) / 4 + 1.5, total - typical, above_noise, *time.neighbours(above_noise)]
        described += [
            jnp.broadcast_to(each, typical.shape) for each in (peaks.max(-1) / 4, speech_above_noise)
        ]

        dense = functools.partial(pointwise, _BAND_WIDTH)
        position = self.param("position", nn.initializers.normal(0.1), (power.shape[-2], _BAND_WIDTH))
        hidden = dense(name="band")(jnp.stack(described, -1)) + dense(name="to_bands")(frame)[..., None, :]
        hidden = nn.hard_swish(hidden + position)
        overall = hidden.mean(-2) * heard
        overall = jnp.concatenate([overall, *time.neighbours(overall)], -1)
        hidden += dense(name="all_bands")(overall)[..., None, :]
        hidden += nn.hard_swish(DenseTaps(_BAND_WIDTH, FREQ, name="along_frequency")(hidden))
        if isinstance(time, _WholeClip):
            hidden += _in_context(hidden, frame, low_pause, heard, time)
        terms = pointwise(4, kernel_init=nn.initializers.zeros, name="gain")(hidden)
        offset, by_bin, by_noise, by_tone = (terms[..., index : index + 1] for index in range(4))
        # Noise alone has no peaks above 1, so what is left of them is a tone.
        tones = (by_tone - 1) * nn.relu(peaks - 1)
        return nn.sigmoid(
            3 * offset + by_bin * (bins - typical[..., None]) / 2 + by_noise * peaks / 2 + tones
        )
