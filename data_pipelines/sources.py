"""Sources by name, as `config.data.kind` gives it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

from data_pipelines.source import Source
from signal_core import plugins
from signal_core.errors import InputError

Split = Literal["train", "valid"]

# Each is called as `make(split, **settings)`.
KINDS = {
    "mixture": "data_pipelines.speech.mixture:make_source",
    "pairs": "data_pipelines.speech.pairs:make_source",
    "synthetic": "data_pipelines.speech.synthetic:make_source",
    "radio": "data_pipelines.radio.source:make_source",
}
_OF_MIXING = {"root", "noise_root", "layout", "snr_db", "snr_by", "augment", "augmentation"}


def build_sources(data: Mapping[str, Any], split: Split) -> list[Source]:
    """One source for each of `data["sample_rates"]`. Training takes batches from them in turn.

    With `data["real_and_iq"]`, radio has two for each rate.

    With `data["long_every"]`, training takes that many turns of each, of which the last has examples of
    `data["long_seconds"]`. The others are one object, so that they share a compiled step.
    """
    settings = dict(data)
    make = plugins.load("sources", kind := settings.pop("kind"), KINDS)
    rates, long_every = settings.pop("sample_rates"), settings.pop("long_every", 0)
    long_settings = {"seconds": settings.pop("long_seconds", 0)}
    forms = [{"iq": False}, {"iq": True}] if settings.pop("real_and_iq", False) else [{}]
    settings = _taken_by(make, kind, settings)
    sources = [make(split, sample_rate=rate, **settings | form) for rate in rates for form in forms]
    if split == "valid" or not long_every:
        return sources
    long_sources = [make(split, sample_rate=rate, **settings | long_settings) for rate in rates]
    return sources * (long_every - 1) + long_sources


def _taken_by(make: Callable[..., Source], kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Less those of mixing, which a config for mixtures still has when a flag changes its kind."""
    parameters = inspect.signature(make).parameters
    if any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        return dict(settings)
    if unknown := settings.keys() - parameters.keys() - _OF_MIXING:
        raise InputError(f"data.kind={kind} has no setting data.{min(unknown)}")
    return {name: value for name, value in settings.items() if name in parameters}
