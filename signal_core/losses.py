"""Training losses. Each returns one value an example."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from signal_core.stft import Spectrum, compress

COMPRESSION = 0.3


def spectral_losses(
    estimate: Spectrum, clean: Spectrum, compression: float = COMPRESSION
) -> dict[str, Float[Array, " batch"]]:
    """FracFusion's L_Mag and L_RI on compressed spectra, and the part of L_Mag that is lost signal."""
    magnitude, compressed = compress(estimate, compression)
    clean_magnitude, clean_compressed = compress(clean, compression)
    error = Spectrum(compressed.real - clean_compressed.real, compressed.imag - clean_compressed.imag)
    per_bin = {
        "magnitude": (magnitude - clean_magnitude) ** 2,
        "complex": error.power,
        "removed": jnp.maximum(clean_magnitude - magnitude, 0) ** 2,
    }
    return {name: jnp.mean(values, axis=(1, 2)) for name, values in per_bin.items()}


def band_error_loss(estimate: Spectrum, clean: Spectrum, noisy: Spectrum) -> Float[Array, " batch"]:
    """The error's power over the input's, in dB, however faint these bins are beside the rest.

    It levels off 36 dB under the signal, or under the noise where there is no signal.
    """
    error = jax.tree.map(jnp.subtract, estimate, clean).power.mean((1, 2))
    given = noisy.power.mean((1, 2))
    # The last term is about 70 dB under a whole example, which has unit power.
    floor = 2.5e-4 * given + 2e-5
    return 10 * jnp.log10((error + floor) / (given + floor))


def lost_loss(
    estimate: Float[Array, "batch samples"],
    clean: Float[Array, "batch samples"],
    noisy: Float[Array, "batch samples"],
    stretch: int,
) -> Float[Array, " batch"]:
    """How far the least-squares gain on the clean signal falls short of 1, in each `stretch` of samples.

    A quiet talker counts as much as a loud one, but a stretch counts less as noise takes it over.
    """

    def product(first: Array, second: Array) -> Float[Array, "batch stretches"]:
        padded = jnp.pad(first * second, ((0, 0), (0, -first.shape[1] % stretch)))
        return jnp.mean(padded.reshape(len(padded), -1, stretch), axis=2)

    signal = product(clean, clean)
    # 45 dB under the whole, the clean signal is only its own recording's background.
    floor = 3e-5 * _power(noisy)[:, None] + 1e-20
    share = signal / (signal + product(noisy - clean, noisy - clean) + floor)
    shortfall = jnp.maximum(signal - product(estimate, clean), 0) / (signal + floor)
    return jnp.mean((share * shortfall) ** 2, axis=1)


def loudness_loss(
    estimate: Float[Array, "batch samples"], clean: Float[Array, "batch samples"]
) -> Float[Array, " batch"]:
    """How far apart the two powers are, in dB. The least error is quiet wherever the phase is unsure."""
    floor = 1e-2 * _power(clean) + 1e-8
    return jnp.abs(10 * jnp.log10((_power(estimate) + floor) / (_power(clean) + floor)))


def waveform_loss(
    estimate: Inexact[Array, "batch samples"], clean: Inexact[Array, "batch samples"]
) -> Float[Array, " batch"]:
    """FracFusion's L_Time: the mean absolute error."""
    return jnp.mean(jnp.abs(estimate - clean), axis=1)


def snr_loss(
    estimate: Inexact[Array, "batch samples"],
    clean: Inexact[Array, "batch samples"],
    ceiling_db: float = 50.0,
) -> Float[Array, " batch"]:
    """Minus the SNR in dB. It levels off at `ceiling_db`, so that easy examples do not rule the gradient."""
    signal, error = _power(clean), _power(estimate - clean)
    return 10 * jnp.log10((error + 1e-8) / (signal + 1e-8) + 10 ** (-ceiling_db / 10))


def guarded_losses(
    proposal: Inexact[Array, "batch samples"],
    trust: Float[Array, " batch"],
    clean: Inexact[Array, "batch samples"],
    noisy: Inexact[Array, "batch samples"],
) -> dict[str, Float[Array, " batch"]]:
    """For a model that may withhold its proposal: that proposal's error in dB, and the error of its choice.

    The choice counts by what is at stake. Harm counts double, and removing a signal that could not have
    been recovered counts little.
    """
    signal, noise = _power(clean), _power(noisy - clean)
    floor = 1e-6 * signal + 1e-5 * noise + 1e-20
    before, after, silence = (
        10 * jnp.log10(error + floor) for error in (noise, _power(proposal - clean), signal)
    )
    gain = jax.lax.stop_gradient(before - after)
    recovered = jax.lax.stop_gradient(jnp.minimum(before, silence + 2) - after)
    stake = jnp.where(gain < 0, 2 * jnp.minimum(-gain, 10), jnp.clip(recovered, jnp.minimum(gain, 3), 10))
    # Where there is no noise, or nothing else, the proposal has little to teach and far to fall.
    # An input that is its own target is for the guard alone.
    plain = (noise < 1e-5 * signal) | (signal < 1e-5 * noise)
    return {
        "proposal": (after - before) * jnp.where(plain, 0.15 * (noise > 0), 1),
        "guard": stake * jax.nn.softplus(-jnp.sign(gain) * trust),
    }


def si_sdr_loss(
    estimate: Float[Array, "batch samples"], clean: Float[Array, "batch samples"], ceiling_db: float = 35.0
) -> Float[Array, " batch"]:
    """Minus the scale-invariant SDR of Le Roux et al. (2019), in dB."""
    estimate, clean = (part - jnp.mean(part, axis=1, keepdims=True) for part in (estimate, clean))
    scale = jnp.mean(estimate * clean, axis=1) / (_power(clean) + 1e-8)
    return snr_loss(estimate, scale[:, None] * clean, ceiling_db)


def _power(waveform: Inexact[Array, "batch samples"]) -> Float[Array, " batch"]:
    return jnp.mean(jnp.real(waveform * jnp.conj(waveform)), axis=1)
