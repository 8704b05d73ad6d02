"""Exactly invertible transforms of a block whose size is a power of two. Time and frequency both wrap."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact

from signal_core.fft import fft, ifft, phasor


def power(values: Inexact[Array, "*shape"]) -> Float[Array, "*shape"]:
    return values.real**2 + values.imag**2


def centred_time(size: int) -> Float[Array, " size"]:
    return jnp.arange(size, dtype=jnp.float32) - size // 2


def chirp(rate: Float[Array, "*batch"], size: int) -> Complex[Array, "*batch size"]:
    """A sweep through zero frequency at the middle sample, at `rate` cycles a sample per sample.

    Dividing by it before an FFT gives the fractional Fourier transform with cot(angle) = -rate * size, up to
    a phase and a scale of the axis.
    """
    return phasor(0.5 * rate[..., None] * centred_time(size) ** 2)


def to_complex(real: Float[Array, "batch size"]) -> Complex[Array, "batch half"]:
    """The positive frequencies, as a complex signal at half the rate.

    The half-bin shift leaves no bin at DC or Nyquist, so the two halves of the spectrum mirror exactly.
    """
    size = real.shape[-1]
    return ifft(fft(real * phasor(-0.5 * jnp.arange(size) / size))[:, : size // 2])


def to_real(signal: Complex[Array, "batch half"]) -> Float[Array, "batch size"]:
    """The inverse of `to_complex`."""
    half = signal.shape[-1]
    return (
        2
        * (ifft(jnp.pad(fft(signal), ((0, 0), (0, half)))) * phasor(0.25 * jnp.arange(2 * half) / half)).real
    )


def taper(frame: int) -> Float[np.ndarray, " frame"]:
    """Its squares sum to two at half overlap, so white noise keeps its power in every view."""
    return (np.sqrt(2) * np.sin(np.pi * (np.arange(frame) + 0.5) / frame)).astype(np.float32)


def to_frames(signal: Inexact[Array, "*batch size"], frame: int) -> Inexact[Array, "*batch time frame"]:
    """Tapered frames at half overlap, or the whole block as one frame with no taper."""
    if frame == signal.shape[-1]:
        return signal[..., None, :]
    halves = signal.reshape(*signal.shape[:-1], -1, frame // 2)
    return jnp.concatenate([halves, jnp.roll(halves, -1, axis=-2)], axis=-1) * taper(frame)


def from_frames(frames: Inexact[Array, "*batch time frame"]) -> Inexact[Array, "*batch size"]:
    """The inverse of `to_frames`."""
    if frames.shape[-2] == 1:
        return frames[..., 0, :]
    first, second = jnp.split(frames * (taper(frames.shape[-1]) / 2), 2, axis=-1)
    return (first + jnp.roll(second, 1, axis=-2)).reshape(*frames.shape[:-2], -1)


def pool(values: Inexact[Array, "..."], factor: int, axis: int = -1) -> Inexact[Array, "..."]:
    """Means of `factor` neighbours."""
    axis %= values.ndim
    if factor <= 8 and not jnp.iscomplexobj(values):
        # On the CPU, a sum of slices is several times faster than a reduction this short.
        first, *others = (jax.lax.slice_in_dim(values, start, None, factor, axis) for start in range(factor))
        return sum(others, first) / factor
    return values.reshape(*values.shape[:axis], -1, factor, *values.shape[axis + 1 :]).mean(axis + 1)


def smooth(values: Float[Array, "*shape"], axis: int, step: int = 1) -> Float[Array, "*shape"]:
    return (jnp.roll(values, step, axis) + values + jnp.roll(values, -step, axis)) / 3


def frame_weight(present: Float[Array, "batch size"], frame: int) -> Float[Array, "batch time 1"]:
    """The share of each frame's energy that falls where `present` is 1."""
    return jnp.mean(to_frames(present, frame) ** 2, axis=-1, keepdims=True)
