"""Architectures by name. Each is imported on first use, to keep start-up short."""

from __future__ import annotations

import dataclasses
import pkgutil
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from signal_core.errors import InputError

if TYPE_CHECKING:
    from signal_core.waveform_model import WaveformModel

ARCHITECTURES = {
    "fracfusion": "fracfusion_jax.network:FracFusion",
    "em": "fracfusion_jax.em.network:Em",
    "fno": "fno_jax.fno:FNO",
    "wave_u_net": "fno_jax.wave_u_net:WaveUNet",
    "windowed_fno": "fno_jax.windowed:WindowedFNO",
}


def build(architecture: str, config: Mapping[str, Any], dtype: str = "float32") -> WaveformModel:
    """The Flax module called `architecture`, with `config` laid over its defaults."""
    if architecture not in ARCHITECTURES:
        raise InputError(
            f"unknown architecture {architecture!r}; this release has {', '.join(ARCHITECTURES)}"
        )
    module_class = pkgutil.resolve_name(ARCHITECTURES[architecture])
    config_class = typing.get_type_hints(module_class)["config"]
    unknown = set(config) - {field.name for field in dataclasses.fields(config_class)}
    if unknown:
        raise InputError(f"architecture {architecture!r} has no setting {', '.join(sorted(unknown))}")
    settings = {name: tuple(value) if isinstance(value, list) else value for name, value in config.items()}
    return module_class(config_class(**settings), dtype=dtype)
