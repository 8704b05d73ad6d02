"""Architectures by name. Each is imported on first use, to keep start-up short."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Mapping
from typing import TYPE_CHECKING

from signal_core import plugins
from signal_core.errors import InputError
from signal_core.json_types import Json

if TYPE_CHECKING:
    from signal_core.waveform_model import WaveformModel

ARCHITECTURES = {
    "fracfusion": "fracfusion_jax.network:FracFusion",
    "live_fracfusion": "fracfusion_jax.live.network:LiveFracFusion",
    "em": "fracfusion_jax.em.network:Em",
    "guarded_em": "fracfusion_jax.em.guarded.network:GuardedEm",
    "fno": "fno_jax.fno:FNO",
    "wave_u_net": "fno_jax.wave_u_net:WaveUNet",
    "windowed_fno": "fno_jax.windowed:WindowedFNO",
}
_LARGEST_SETTING = 1 << 26


def home_package(architecture: str) -> str:
    """The top-level package or module that defines `architecture`."""
    return plugins.find("architectures", architecture, ARCHITECTURES).replace(":", ".").partition(".")[0]


def build(architecture: str, config: Mapping[str, Json], dtype: str = "float32") -> WaveformModel:
    """The Flax module called `architecture`, with `config` laid over its defaults."""
    module_class = plugins.load("architectures", architecture, ARCHITECTURES)
    config_class = typing.get_type_hints(module_class)["config"]
    unknown = set(config) - {field.name for field in dataclasses.fields(config_class)}
    if unknown:
        raise InputError(f"architecture {architecture!r} has no setting {', '.join(sorted(unknown))}")
    settings = {name: tuple(value) if isinstance(value, list) else value for name, value in config.items()}
    for name, value in settings.items():
        for number in value if isinstance(value, tuple) else [value]:
            if isinstance(number, int | float) and not abs(number) <= _LARGEST_SETTING:
                raise InputError(f"the setting {name} of {architecture!r} is absurd: {number}")
    try:
        module = module_class(config_class(**settings), dtype=dtype)
        float(module.spec.chunk - module.spec.context)
    except (TypeError, ZeroDivisionError) as error:
        raise InputError(f"a setting of {architecture!r} is not of the right kind ({error})") from error
    return module
