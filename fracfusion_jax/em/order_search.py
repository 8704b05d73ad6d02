"""A blind, coarse-to-fine search for the chirp rate (the fractional order) that concentrates a signal most.

Trying every rate on N samples would take about N transforms. Instead, the strongest straight line in a
spectrogram gives the rate roughly; removing that sweep leaves a narrow signal, which is decimated and
searched again, until it is short enough to try every rate. Newton's method then leaves the grid.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float

from fracfusion_jax.em.transforms import centred_time, pool, power
from signal_core.fft import fft, phasor

# A sweep must raise the log-likelihood by this much (three standard errors), or it is taken to be a tone.
SWEEP_EVIDENCE = 4.5


def _oversampled_power(signal: Complex[Array, "*batch size"]) -> Float[Array, "*batch twice"]:
    return power(fft(jnp.concatenate([signal, jnp.zeros_like(signal)], axis=-1)))


def _peak(scores: Float[Array, "batch rows columns"]) -> tuple[Array, Array]:
    row = jnp.argmax(scores.max(axis=2), axis=1)
    return row, jnp.argmax(jnp.take_along_axis(scores, row[:, None, None], axis=1)[:, 0], axis=1)


def _sum_along_lines(spectrogram: Float[Array, "batch time freq"]) -> Float[Array, "batch slopes freq"]:
    """Entry (j, f) sums the line through column f at mid-time that climbs 2 (j - time) columns in all.

    Each pass joins up to four neighbouring stretches of time, as in Taylor's tree (1974).
    """
    batch, frames, bins = spectrogram.shape
    sums, span = spectrogram[:, :, None], 1
    while span < frames:
        radix = min(4, frames // span)
        part, slope = np.arange(radix)[:, None], np.arange(-span * radix, span * radix + 1)
        row = np.rint(slope / radix).astype(int) + span if span > 1 else np.zeros_like(slope)
        shift = np.rint(2 * slope * (part - (radix - 1) / 2) / radix).astype(int) % bins
        starts = np.stack(np.broadcast_arrays(part, row, shift), axis=-1)
        doubled = jnp.concatenate([sums, sums], axis=-1).reshape(-1, radix, sums.shape[2], 2 * bins)
        shifted = jax.lax.gather(
            doubled,
            starts,
            jax.lax.GatherDimensionNumbers((0, 3), (1, 2), (1, 2, 3)),
            (len(doubled), 1, 1, bins),
            mode="promise_in_bounds",
        )
        span *= radix
        # Not a reduction: JAX 0.10 shares this one among cores, which makes it ten times slower.
        sums = functools.reduce(jnp.add, jnp.unstack(shifted, axis=1)).reshape(
            batch, frames // span, len(slope), bins
        )
    return sums[:, 0]


def _strongest_line(
    signal: Complex[Array, "batch size"], frame: int, whitening: Array | None, skip_steady: Array | None
) -> tuple[Array, Array]:
    """Its frequency at mid-time and its rate, to about one bin of `frame`."""
    batch, size = signal.shape
    spectrogram = _oversampled_power(signal.reshape(batch, -1, frame))
    if whitening is not None:
        weight = jax.image.resize(whitening, (batch, 2 * frame), "nearest")[:, None]
        if skip_steady is not None:
            # From these very frames, since what leaks from a strong signal in them is steady too.
            weight = jnp.where(
                skip_steady, jnp.minimum(weight, 1 / (spectrogram.mean(1, keepdims=True) + 1e-10)), weight
            )
        spectrogram *= weight
    row, column = _peak(_sum_along_lines(spectrogram))
    return column / (2 * frame), (row - size // frame) / (frame * size)


def _remove(
    signal: Complex[Array, "batch size"], frequency: Array, rate: Array
) -> Complex[Array, "batch size"]:
    time = centred_time(signal.shape[-1])
    return signal * phasor(-time * (frequency[:, None] + 0.5 * rate[:, None] * time))


def _best_on_grid(signal: Complex[Array, "batch size"]) -> tuple[Array, Array]:
    size = signal.shape[-1]
    rates = np.linspace(-0.5, 0.5, size // 2, endpoint=False) / size
    bank = np.exp(-1j * np.pi * rates[:, None] * (np.arange(size) - size // 2) ** 2).astype(np.complex64)
    row, column = _peak(_oversampled_power(signal[:, None] * bank))
    return column / (2 * size), jnp.asarray(rates, jnp.float32)[row]


def _polish(signal: Complex[Array, "batch size"]) -> tuple[Array, Array, Array]:
    """The rate left in a nearly constant `signal`, its standard error, and the height of the peak."""
    size = signal.shape[-1]
    time = centred_time(size) / size

    def newton(_step: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        slope, curve = state[:2]
        aligned = signal * phasor(-(slope * time + curve * time**2))
        aligned *= jnp.exp(-1j * jnp.angle(aligned.sum(1, keepdims=True)))

        def dot(a: Array, b: Array | float) -> Array:
            return jnp.sum(a * b, 1, keepdims=True)

        # Make the terms orthogonal under the signal's own envelope, which may fill only part of the block.
        weight = aligned.real + 1e-12
        linear = time - dot(weight, time) / dot(weight, 1.0)
        spread = jnp.maximum(dot(weight, linear**2), 1e-12)
        skew = dot(weight, linear * time**2) / spread
        square = time**2 - dot(weight, time**2) / dot(weight, 1.0) - skew * linear
        curvature = jnp.maximum(dot(weight, square**2), 1e-12)
        bend = jnp.clip(dot(aligned.imag, square) / curvature / (2 * jnp.pi), -1, 1)
        tilt = jnp.clip(dot(aligned.imag, linear) / spread / (2 * jnp.pi) - skew * bend, -0.5, 0.5)
        error = jnp.sqrt(dot(aligned.imag**2, square**2)) / curvature / (2 * jnp.pi)
        # What is in quadrature is half of the noise.
        height = dot(aligned.real, 1.0) ** 2 / (2 * dot(aligned.imag, aligned.imag) + 1e-30)
        return slope + tilt, curve + bend, error, height

    zero = jnp.zeros_like(signal[:, :1].real)
    _, curve, error, height = jax.lax.fori_loop(0, 3, newton, (zero,) * 4)
    return 2 * curve[:, 0] / size**2, 2 * error[:, 0] / size**2, height[:, 0]


def search(
    signal: Complex[Array, "batch size"],
    whitening: Float[Array, "batch bins"] | None = None,
    skip_steady: Bool[Array, ""] | None = None,
) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
    """The strongest linear sweep's rate, and its energy over the power of the noise around it.

    The rate is in cycles a sample per sample, up to 1 / size or more.
    `whitening` weights the power at each frequency in the first, coarsest step. With `skip_steady`,
    whatever stays at one frequency counts as noise there too.
    """
    batch, size = signal.shape
    rate = jnp.zeros(batch)
    stride: int = 1
    # Trying every rate costs the square of the length.
    while signal.shape[-1] ** 2 > max(2 * size, 64**2):
        frame = 1 << (signal.shape[-1].bit_length() - 1) // 2
        frequency, step = _strongest_line(signal, frame, whitening if stride == 1 else None, skip_steady)
        # Long frames keep a wider band: a burst that fills few of them pins its line down less well.
        decimation = frame // (8 if frame > 64 else 4)
        signal = pool(_remove(signal, frequency, step), decimation)
        rate += step / stride**2
        stride *= decimation
    frequency, step = _best_on_grid(signal)
    rest, error, height = _polish(_remove(signal, frequency, step))
    rate += (step + rest) / stride**2
    return jnp.where(0.5 * (rate * stride**2) ** 2 > SWEEP_EVIDENCE * error**2, rate, 0), height
