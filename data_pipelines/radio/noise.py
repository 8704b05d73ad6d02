"""Gaussian, Poisson, pink and background noise."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy.special import pdtr

from signal_core.fft import ifft, phasor

POISSON_MEAN = 2.0  # Counts a sample.


class Noise(NamedTuple):
    """Centred Poisson counts, a recording, or Gaussian noise whose power spectrum is

    (white + (1 + distance / knee) ** -slope) * exp(ripple * cos(2 pi (f + ripple_phase)))

    at a distance of |f - centre| cycles a sample. The level wanders by a factor of 1 +- `drift`.
    """

    white: float = 0.0
    slope: float = 0.0
    knee: float = 1e-5
    centre: float = 0.0
    ripple: float = 0.0
    ripple_phase: float = 0.0
    drift: float = 0.0
    poisson: bool = False
    recorded: bool = False
    key: int = 0

    def encode(self) -> dict[str, int | float]:
        return {name: type(self._field_defaults[name])(value) for name, value in self._asdict().items()}


NOISES = {
    "gaussian": Noise(),
    "poisson": Noise(poisson=True),
    "pink": Noise(slope=1),
    # Stands in for the paper's measured Rydberg-receiver background, which is not public.
    "synthetic_background": Noise(white=0.02, slope=2, knee=0.01, ripple=0.5, drift=0.1),
    "recorded_background": Noise(recorded=True),
}


def power_spectrum(
    noise: Mapping[str, Any], frequency: Float[np.ndarray, " bins"]
) -> Float[Array, "*batch bins"]:
    power = noise["white"] + (1 + jnp.abs(frequency - noise["centre"]) / noise["knee"]) ** -noise["slope"]
    return power * jnp.exp(noise["ripple"] * phasor(frequency + noise["ripple_phase"]).real)


def synthesise_noise(noise: Mapping[str, Array], samples: int, iq: bool) -> Complex[Array, "batch samples"]:
    """A batch of encoded noises, at no particular level. Without `iq`, only the real part counts."""
    size = 1 << (samples - 1).bit_length()
    real, imag = jax.vmap(lambda key: jax.random.normal(jax.random.key(key), (2, size)), out_axes=1)(
        noise["key"]
    )
    column = {name: value[:, None] for name, value in noise.items()}

    frequency = np.fft.fftfreq(size).astype(np.float32)
    power = power_spectrum(column, frequency if iq else abs(frequency))
    gaussian = ifft(jax.lax.complex(real, imag) * jnp.sqrt(power))

    def counts(normal: Array) -> Array:
        thresholds = pdtr(np.arange(11), POISSON_MEAN).astype(np.float32)
        return jnp.sum(jax.scipy.special.ndtr(normal)[..., None] > thresholds, axis=-1) - POISSON_MEAN

    chosen = jnp.where(column["poisson"], jax.lax.complex(counts(real), counts(imag)), gaussian)[:, :samples]
    return chosen * (
        1 + column["drift"] * phasor(jnp.arange(samples) / samples + column["key"] % 97 / 97).real
    )
