"""What lies between the antenna and the file: interference, a filter, and a converter."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from data_pipelines.source import Pair
from signal_core.fft import phasor

Samples = Inexact[Array, " samples"]


class FrontEnd(NamedTuple):
    """The defaults change nothing. Times are in samples, and levels are amplitudes over the noise's RMS."""

    # From `step_start` to `step_end` the noise is multiplied by `step_gain`, and brightened by `step_tilt`.
    step_start: int = 0
    step_end: int = 0
    step_gain: float = 1.0
    step_tilt: float = 0.0

    impulse_share: float = 0.0  # Of the time.
    impulse_length: int = 1
    impulse_level: float = 0.0
    impulse_spread: float = 0.0  # In nepers.

    # The filter passes `band_width` cycles a sample about `band_centre`, or everything if that is 0.
    band_width: float = 0.0
    band_centre: float = 0.0
    band_edge: float = 0.01
    band_order: float = 0.0  # Above 0, the edges are a Butterworth filter's in place of a windowed sinc's.
    droop: float = 0.0  # Nepers, from the centre to the edges.
    stop_level: float = 0.0
    stop_lobes: float = 0.0

    image: float = 0.0  # The mirror image that unequal I and Q leave, over the signal.
    floor: float = 0.0  # White noise from after the filter.
    clip: float = 0.0  # The converter's limit over the signal's peak, or 0 for none.
    quantum: float = 0.0  # Its step, or 0 for none.

    band_is_signal: bool = False  # The filtered noise stands for a wide transmission, and joins the target.
    untouched: bool = False  # Nothing tells signal from noise here, so the target is the input.

    def encode(self) -> dict[str, int | float]:
        return {name: type(self._field_defaults[name])(value) for name, value in self._asdict().items()}


def _if(wanted: Array, change: Callable[[Array], Array], samples: Array) -> Array:
    return jax.lax.cond(wanted, change, lambda same: same, samples)


def _stepped(noise: Samples, front: Mapping[str, Array]) -> Samples:
    time = jnp.arange(len(noise))
    inside = (time >= front["step_start"]) & (time < front["step_end"])
    return jnp.where(inside, front["step_gain"] * (noise - front["step_tilt"] * jnp.roll(noise, 1)), noise)


def _impulses(noise: Samples, front: Mapping[str, Array], key: Array) -> Samples:
    """Decaying bursts. Those of one sample have a set size, as a glitch does."""
    length = front["impulse_length"]
    cell, age = jnp.divmod(jnp.arange(len(noise)), length)
    draw = jax.random.uniform(key, noise.shape)[cell] / front["impulse_share"]
    size = front["impulse_level"] * jnp.exp(front["impulse_spread"] * (draw - 0.5) - 2 * age / length)
    white = noise - jnp.roll(noise, 1)
    white /= jnp.where(length == 1, jnp.abs(white), jnp.std(white)) + 1e-20
    return jnp.where(draw < 1, size, 0) * jnp.roll(white, len(noise) // 3)


def response(frequency: Float[np.ndarray, " bins"], front: Mapping[str, Array]) -> Float[Array, " bins"]:
    distance, half = jnp.abs(frequency - front["band_centre"]), front["band_width"] / 2
    sinc = 0.5 * jax.scipy.special.erfc((distance - half) / front["band_edge"])
    butterworth = jax.lax.rsqrt(1 + (distance / half) ** (2 * front["band_order"]))
    lobes = (
        front["stop_level"] * phasor(front["stop_lobes"] * distance).real * half / jnp.maximum(distance, half)
    )
    edges = jnp.where(front["band_order"] > 0, butterworth, sinc)
    return edges * jnp.exp(-front["droop"] * jnp.minimum(distance / half, 1.5) ** 2) + lobes


def _filtered(parts: Inexact[Array, "2 samples"], front: Mapping[str, Array]) -> Inexact[Array, "2 samples"]:
    size = parts.shape[1]
    if jnp.iscomplexobj(parts):
        gain = response(np.fft.fftfreq(size), front)
        return jnp.stack([jnp.fft.ifft(jnp.fft.fft(part) * gain) for part in parts])
    gain = response(np.fft.rfftfreq(size), front)
    return jnp.stack([jnp.fft.irfft(jnp.fft.rfft(part) * gain, size) for part in parts])


def _each_part(change: Callable[[Array], Array], samples: Array) -> Array:
    if jnp.iscomplexobj(samples):
        return jax.lax.complex(change(samples.real), change(samples.imag))
    return change(samples)


def receive(clean: Samples, noise: Samples, front: Mapping[str, Array], key: Array) -> Pair:
    """One example, from `noise` of unit power. The target has passed the same filter and limiter."""
    impulse_key, floor_key = jax.random.split(key)
    steady = noise
    noise = _stepped(noise, front)
    noise = _if(
        front["impulse_share"] > 0, lambda noise: noise + _impulses(steady, front, impulse_key), noise
    )
    clean, noise = _if(
        front["band_width"] > 0, lambda parts: _filtered(parts, front), jnp.stack([clean, noise])
    )
    clean += front["image"] * clean.conj() + front["band_is_signal"] * noise
    noisy = clean + ~front["band_is_signal"] * noise
    noisy = _if(
        front["floor"] > 0,
        lambda noisy: noisy + front["floor"] * jax.random.normal(floor_key, noisy.shape, noisy.dtype),
        noisy,
    )
    limit = front["clip"] * jnp.max(jnp.abs(clean))
    limit = jnp.where(limit > 0, limit, jnp.inf)
    noisy, clean = (_each_part(lambda part: jnp.clip(part, -limit, limit), each) for each in (noisy, clean))
    step = front["quantum"]
    noisy = jnp.where(step > 0, _each_part(lambda part: jnp.round(part / step) * step, noisy), noisy)
    return Pair(noisy, jnp.where(front["untouched"], noisy, clean))
