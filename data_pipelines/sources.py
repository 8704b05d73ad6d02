"""Sources by name, as `config.data.kind` gives it."""

import pkgutil
from collections.abc import Mapping
from typing import Any, Literal

from data_pipelines.source import Source
from signal_core.errors import InputError

Split = Literal["train", "valid"]

# Each is called as `make(split, **settings)`.
KINDS = {
    "mixture": "data_pipelines.mixture:make_source",
    "pairs": "data_pipelines.pairs:make_source",
    "synthetic": "data_pipelines.synthetic:make_source",
    "radio": "data_pipelines.radio.source:make_source",
}


def build_sources(data: Mapping[str, Any], split: Split) -> list[Source]:
    """One source for each of `data["sample_rates"]`. Training takes batches from them in turn."""
    settings = dict(data)
    kind = settings.pop("kind")
    if kind not in KINDS:
        raise InputError(f"unknown data.kind {kind!r}; expected one of {', '.join(KINDS)}")
    make = pkgutil.resolve_name(KINDS[kind])
    return [make(split, sample_rate=rate, **settings) for rate in settings.pop("sample_rates")]
