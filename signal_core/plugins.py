"""Our own parts by name, and those that other packages add through entry points."""

import importlib.metadata
import pkgutil
from collections.abc import Mapping
from typing import Any

from signal_core.errors import InputError


def find(kind: str, name: str, own: Mapping[str, str]) -> str:
    """The "module:attribute" called `name` in `own`, or else in the group `fracfusion_jax.KIND`."""
    if name in own:
        return own[name]  # Reading every package's metadata would slow each launch.
    points = importlib.metadata.entry_points(group=f"fracfusion_jax.{kind}")
    targets = {f"{point.module}:{point.attr}" for point in points.select(name=name)}
    if len(targets) > 1:
        raise InputError(f"{name!r} is claimed by several packages: {', '.join(sorted(targets))}")
    if not targets:
        raise InputError(
            f"unknown name {name!r} among the {kind}; there are {', '.join([*own, *sorted(points.names)])}. "
            f"Another package can add one with an entry point in fracfusion_jax.{kind}"
        )
    return targets.pop()


def load(kind: str, name: str, own: Mapping[str, str]) -> Any:
    target = find(kind, name, own)
    try:
        return pkgutil.resolve_name(target)
    except (ImportError, AttributeError) as error:
        if name in own:
            raise
        raise InputError(f"{name!r} is {target}, which cannot be imported: {error}") from error
