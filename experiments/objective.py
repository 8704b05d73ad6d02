"""The weighted sum of losses that a config asks for."""

from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Float

from data_pipelines.source import Pair
from enhancer.engine.policy import policy_of
from signal_core import losses, perceptual_losses
from signal_core.errors import InputError
from signal_core.stft import Framing, stft
from signal_core.waveform_model import WaveformModel

Scalar = Float[Array, ""]
Objective = Callable[[Any, Pair, int], tuple[Scalar, dict[str, Scalar]]]

WAVEFORM_TERMS = {"waveform": losses.waveform_loss, "si_sdr": losses.si_sdr_loss, "snr": losses.snr_loss}
SPECTRAL_TERMS = ("magnitude", "complex", "removed")
PERCEPTUAL_TERMS = {
    "disturbance": perceptual_losses.disturbance_loss,
    "envelope": perceptual_losses.envelope_loss,
}
GUARDED_TERMS = ("proposal", "guard")
# These measure error against the clean signal's level, and mean nothing where it is silent.
RELATIVE_TERMS = ("si_sdr", "snr", *PERCEPTUAL_TERMS)
LOST_SECONDS = 0.25
LOSS_FRAMING = Framing(512, 256, 256, "hann")


def _proposal(sown: Mapping[str, Any]) -> tuple[Array, Array]:
    if "proposal" not in sown.get("intermediates", {}):
        raise InputError(f"the losses {' and '.join(GUARDED_TERMS)} need an architecture that has a guard")
    return sown["intermediates"]["proposal"][0]


def make_objective(module: WaveformModel, loss: Mapping[str, float]) -> Objective:
    """A function of (params, pair, sample_rate) that returns the loss, then its terms and any summaries.

    `loss` maps term names to weights. Spectral terms are taken on the STFT of the output waveform, so that
    only a consistent spectrum scores well, unless `loss["predicted_spectrum"]` asks for the spectrum that
    FracFusion predicts, as its paper does. Every example is scaled so that its noisy input has unit RMS.
    """
    weights = {name: weight for name, weight in loss.items() if weight}
    predicted = bool(weights.pop("predicted_spectrum", 0))
    known = [*WAVEFORM_TERMS, "lost", *GUARDED_TERMS, *SPECTRAL_TERMS, *PERCEPTUAL_TERMS]
    if not weights or set(weights) - set(known):
        raise InputError(f"loss needs weights for some of {', '.join(known)}; got {dict(loss)}")
    if predicted and set(weights) & set(PERCEPTUAL_TERMS):
        raise InputError("the perceptual losses cannot be taken on the predicted spectrum")

    def objective(params: Any, pair: Pair, sample_rate: int) -> tuple[Scalar, dict[str, Scalar]]:
        level = jnp.sqrt(jnp.mean(jnp.abs(pair.noisy) ** 2, axis=1, keepdims=True) + 1e-20)
        noisy, clean = pair.noisy / level, pair.clean / level
        estimate: Any
        estimate, sown = module.apply(
            {"params": params}, noisy, sample_rate, mutable=["summaries", "intermediates"]
        )
        terms = {name: term(estimate, clean) for name, term in WAVEFORM_TERMS.items() if name in weights}
        if "lost" in weights:
            terms["lost"] = losses.lost_loss(estimate, clean, noisy, round(LOST_SECONDS * sample_rate))
        if set(weights) & set(GUARDED_TERMS):
            proposal, trust = _proposal(sown)
            blocks = (
                jnp.pad(part, ((0, 0), (0, -part.shape[1] % proposal.shape[1]))) for part in (clean, noisy)
            )
            terms |= losses.guarded_losses(
                proposal, trust, *(part.reshape(proposal.shape) for part in blocks)
            )
        if set(weights) - set(terms):
            if predicted:
                framing, spectrum = module.framing(sample_rate), sown["intermediates"]["spectrum"][0]
            else:
                framing = (
                    LOSS_FRAMING
                    if not policy_of(module.spec).audible
                    else LOSS_FRAMING.at_rate(sample_rate, 16000)
                )
                spectrum = stft(estimate, framing)
            target = stft(clean, framing)
            terms |= losses.spectral_losses(spectrum, target)
            terms |= {
                name: term(spectrum.power, target.power)
                for name, term in PERCEPTUAL_TERMS.items()
                if name in weights
            }
        has_signal = jnp.mean(jnp.abs(clean) ** 2, axis=1) > 1e-6
        terms |= {name: terms[name] * has_signal for name in RELATIVE_TERMS if name in weights}
        means = {name: jnp.mean(terms[name]) for name in weights}
        summaries = {
            path[-1]: jnp.mean(values[0]) for path, values in flatten_dict(sown.get("summaries", {})).items()
        }
        return jnp.asarray(sum(weights[name] * means[name] for name in weights)), means | summaries

    return objective
