"""Decides whether a block is cleaned or left alone."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from fracfusion_jax.em.guarded.planes import Planes
from fracfusion_jax.em.layers import log
from fracfusion_jax.em.transforms import power
from signal_core.fft import fft

_SHORTEST_ECHO = 48  # Samples. Any filter correlates those that are closer.


def power_and_kurtosis(
    signal: Inexact[Array, "batch size"], fill: Float[Array, " batch"]
) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
    """The second is 0 for Gaussian noise and less for data, and so shows a signal that fills the band."""
    energy, gaussian = power(signal), 2 if jnp.iscomplexobj(signal) else 3
    second, fourth = (moment.mean(-1) / fill for moment in (energy, energy**2))
    excess = 10 * log(fourth / (gaussian * second**2 + 1e-30))
    return second + 1e-12, 3 * excess / (3 + jnp.abs(excess))


def echo(snr: Float[Array, "batch bands"]) -> Float[Array, " batch"]:
    """The highest peak of the autocorrelation, which gives away OFDM's prefix and whatever else repeats."""
    lags = power(fft(jnp.minimum(snr, 1e3).astype(jnp.complex64)))[:, _SHORTEST_ECHO : snr.shape[1] // 2]
    return log(lags.max(1) / (lags.mean(1) + 1e-30)) - 2


class Guard(nn.Module):
    width: int

    @nn.compact
    def __call__(self, *findings: Float[Array, "_ batch"]) -> Float[Array, " batch"]:
        """Above 0 if the estimate is thought to be better than the input."""
        hidden = nn.relu(Planes(self.width)(jnp.concatenate(findings)))
        return 3 * Planes(1, 0.02)(nn.relu(Planes(self.width)(hidden)))[0]
