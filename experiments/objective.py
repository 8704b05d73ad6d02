"""The weighted sum of losses that a config asks for."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax.traverse_util import flatten_dict
from jaxtyping import Array, Float

from data_pipelines.source import Pair
from enhancer.engine.policy import policy_of
from enhancer.saved.model_file import SOWN, Params, as_params, as_variables
from signal_core import losses, perceptual_losses, plugins
from signal_core.errors import InputError
from signal_core.stft import Framing, stft
from signal_core.waveform_model import WaveformModel

Scalar = Float[Array, ""]
Terms = dict[str, Float[Array, " batch"]]

WAVEFORM_TERMS = {
    "waveform": losses.waveform_loss,
    "si_sdr": losses.si_sdr_loss,
    "snr": losses.snr_loss,
    "loudness": losses.loudness_loss,
}
PERCEPTUAL_TERMS = {
    "disturbance": perceptual_losses.disturbance_loss,
    "envelope": perceptual_losses.envelope_loss,
}
SPECTRAL_TERMS = ("magnitude", "complex", "removed", "top_band", *PERCEPTUAL_TERMS)
GUARDED_TERMS = ("proposal", "guard")
TERMS = (*WAVEFORM_TERMS, "lost", *GUARDED_TERMS, *SPECTRAL_TERMS)
# These measure error against the clean signal's level, and mean nothing where it is silent.
RELATIVE_TERMS = ("si_sdr", "snr", "loudness", *PERCEPTUAL_TERMS)
LOST_SECONDS = 0.25
LOSS_FRAMING = Framing(512, 256, 256, "hann")


class Findings(NamedTuple):
    figures: dict[str, Scalar]  # The terms, and any summaries.
    changed: Params  # What a training step left in the model's other collections, as `as_params` has them.


class Objective:
    """`loss` maps term names to weights, but for two settings.

    Spectral terms are taken on the STFT of the output waveform, so that only a consistent spectrum scores
    well, unless `predicted_spectrum` asks for the spectrum that FracFusion predicts, as its paper does.
    `compression` is the exponent on their magnitudes.
    """

    def __init__(self, module: WaveformModel, loss: Mapping[str, float]) -> None:
        self._module = module
        settings = dict(loss)
        self._predicted = bool(settings.pop("predicted_spectrum", False))
        self._compression = settings.pop("compression", losses.COMPRESSION)
        self._weights = {name: weight for name, weight in settings.items() if weight}
        if not self._weights:
            raise InputError(f"loss needs weights for some of {', '.join(TERMS)}; got {dict(loss)}")
        if not self._compression > 0:
            raise InputError(f"loss.compression must be positive, not {self._compression}")
        if self._predicted and self._wants("top_band", *PERCEPTUAL_TERMS):
            raise InputError("the perceptual and top-band losses cannot be taken on the predicted spectrum")
        own = dict.fromkeys(TERMS, "")
        self._added = {name: plugins.load("losses", name, own) for name in self._weights if name not in own}

    def __call__(
        self, params: Params, pair: Pair, sample_rate: int, key: Array | None = None
    ) -> tuple[Scalar, Findings]:
        """With a random `key`, the model is in training. Each example is scaled to a noisy RMS of 1."""
        level = jnp.sqrt(jnp.mean(jnp.abs(pair.noisy) ** 2, axis=1, keepdims=True) + 1e-20)
        noisy, clean = pair.noisy / level, pair.clean / level
        estimate, left = self._run(params, noisy, sample_rate, key)

        terms = {name: term(estimate, clean) for name, term in WAVEFORM_TERMS.items() if self._wants(name)}
        terms |= {name: term(estimate, clean, sample_rate) for name, term in self._added.items()}
        if self._wants("lost"):
            terms["lost"] = losses.lost_loss(estimate, clean, noisy, round(LOST_SECONDS * sample_rate))
        if self._wants(*GUARDED_TERMS):
            terms |= _guarded_terms(left, clean, noisy)
        if self._wants(*SPECTRAL_TERMS):
            terms |= self._spectral_terms(estimate, Pair(noisy, clean), sample_rate, left)
        has_signal = jnp.mean(jnp.abs(clean) ** 2, axis=1) > 1e-6
        terms |= {name: terms[name] * has_signal for name in RELATIVE_TERMS if self._wants(name)}

        means = {name: jnp.mean(terms[name]) for name in self._weights}
        summaries = {
            path[-1]: jnp.mean(values[0]) for path, values in flatten_dict(left.get("summaries", {})).items()
        }
        total = jnp.asarray(sum(weight * means[name] for name, weight in self._weights.items()))
        return total, Findings(means | summaries, as_params(left))

    def _wants(self, *names: str) -> bool:
        return any(name in self._weights for name in names)

    def _run(self, params: Params, noisy: Array, sample_rate: int, key: Array | None) -> tuple[Any, Any]:
        variables, module = as_variables(params), self._module
        if key is None:
            return module.apply(variables, noisy, sample_rate, mutable=SOWN)
        flag: Any = {"train": True} if "train" in inspect.signature(module.__call__).parameters else {}
        mutable = [*SOWN, *(name for name in variables if name != "params")]
        return module.apply(variables, noisy, sample_rate, rngs={"dropout": key}, mutable=mutable, **flag)

    def _spectral_terms(
        self, estimate: Array, pair: Pair, sample_rate: int, sown: Mapping[str, Any]
    ) -> Terms:
        framing, width = LOSS_FRAMING, 1.0
        if self._predicted:
            framing, spectrum = self._module.framing(sample_rate), sown["intermediates"]["spectrum"][0]
        else:
            if policy_of(self._module.spec).audible:
                framing = framing.at_rate(sample_rate, 16000)
                framing = dataclasses.replace(framing, bins=max(framing.hop, framing.bins))
                # Means are over 8 kHz whatever the band, so that a sound has one loss at every rate.
                width = framing.bins / LOSS_FRAMING.bins
            spectrum = stft(estimate, framing)
        target = stft(pair.clean, framing)
        terms = losses.spectral_losses(spectrum, target, self._compression)
        terms = {name: width * term for name, term in terms.items()}
        heard = [part.resized(perceptual_losses.BINS).power for part in (spectrum, target)]
        terms |= {name: term(*heard) for name, term in PERCEPTUAL_TERMS.items() if self._wants(name)}
        if self._wants("top_band") and width == 1:
            terms["top_band"] = jnp.zeros(len(estimate))  # There is nothing above 8 kHz.
        elif self._wants("top_band"):
            parts = spectrum, target, stft(pair.noisy, framing)
            terms["top_band"] = losses.band_error_loss(*(part.from_bin(LOSS_FRAMING.bins) for part in parts))
        return terms


def _guarded_terms(sown: Mapping[str, Any], clean: Array, noisy: Array) -> Terms:
    if "proposal" not in sown.get("intermediates", {}):
        raise InputError(f"the losses {' and '.join(GUARDED_TERMS)} need an architecture that has a guard")
    proposal, trust = sown["intermediates"]["proposal"][0]
    blocks = (jnp.pad(part, ((0, 0), (0, -part.shape[1] % proposal.shape[1]))) for part in (clean, noisy))
    return losses.guarded_losses(proposal, trust, *(part.reshape(proposal.shape) for part in blocks))
