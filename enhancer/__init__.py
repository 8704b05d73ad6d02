"""Clean recordings with a trained model.

model = enhancer.load("speech")
clean = model(audio, sample_rate)
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from signal_core.errors import InputError

if TYPE_CHECKING:
    from enhancer.model import Model

__all__ = ["InputError", "Model", "load"]


def load(name_or_path: str | os.PathLike[str] = "speech", step: int | str = "best") -> Model:
    """Opens a bundled model (such as "speech", "speech_live" or "em"), a model file or a training workdir.

    `step` chooses among a workdir's checkpoints: "best", "latest" or a step number.
    """
    from enhancer.model import Model
    from enhancer.saved.locate import open_model

    return Model(open_model(name_or_path, step))


def __getattr__(name: str) -> Any:
    # JAX is imported on first use, so that `enhancer --help` answers at once.
    if name == "Model":
        from enhancer.model import Model

        return Model
    if name in ("export", "registry"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'enhancer' has no attribute {name!r}")
