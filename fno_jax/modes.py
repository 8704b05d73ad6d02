"""What the windowed operator reads from a window's Fourier modes, and how it changes them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from signal_core.stft import Spectrum

# 70 dB under the level. An empty band then looks the same whether a filter or the sample rate emptied it.
POWER_FLOOR = 1e-7
# (windows, modes) away from the mode being filtered.
NEIGHBOURS = ((-1, 0), (1, 0), (0, -1), (0, 1))
FILTER_SIZE = 2 + 2 * len(NEIGHBOURS)


def shifted(spectrum: Spectrum, windows: int, modes: int) -> Spectrum:
    """Each entry's neighbour at an offset of at most one, or zero past an edge."""
    _, time, freq = spectrum.real.shape
    rows, columns = slice(1 + windows, 1 + windows + time), slice(1 + modes, 1 + modes + freq)
    return Spectrum(*(jnp.pad(part, ((0, 0), (1, 1), (1, 1)))[:, rows, columns] for part in spectrum))


def describe(spectrum: Spectrum) -> Float[Array, "batch time freq 6"]:
    """Two scales of magnitude, and the phase step from the previous window and from the mode below.

    Phase itself is left out, because it only says where the window happened to fall.
    """
    log_power = jnp.log(spectrum.power + POWER_FLOOR)
    root = spectrum.scaled(jnp.exp((0.075 - 0.5) * log_power))
    in_time = root.times(shifted(root, -1, 0).conjugate())
    in_frequency = root.times(shifted(root, 0, -1).conjugate())
    return jnp.stack([2 * jnp.exp(0.15 * log_power) - 1, log_power / 4 + 1, *in_time, *in_frequency], -1)


def apply_filters(spectrum: Spectrum, filters: Float[Array, "batch time freq taps"]) -> Spectrum:
    """Turns each mode's phase, adds a complex multiple of each neighbour, and applies a gain.

    The gain comes last so that, when it closes, it also shuts out the neighbours.
    """
    taps = jnp.unstack(filters.astype(jnp.float32), axis=-1)
    real, imag = spectrum.times(Spectrum(jnp.ones_like(taps[1]), 0.5 * taps[1]))
    for index, offset in enumerate(NEIGHBOURS, start=1):
        term = shifted(spectrum, *offset).times(Spectrum(taps[2 * index], taps[2 * index + 1]))
        real, imag = real + 0.25 * term.real, imag + 0.25 * term.imag
    return Spectrum(real, imag).scaled(1.2 * jax.nn.sigmoid(2 * taps[0]))
