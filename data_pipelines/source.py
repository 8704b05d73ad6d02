"""The protocol between training data and the trainer."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, Inexact, Int


class Pair(NamedTuple):
    noisy: Inexact[Array, "batch samples"]
    clean: Inexact[Array, "batch samples"]


class Source(Protocol):
    """An endless stream of examples, each a pure function of (seed, index).

    An example is made in two halves: `draw` copies its ingredients on the host, and `render` does the
    arithmetic on the device. Neither lets one row affect another, so a batch may be split in any way.
    """

    @property
    def sample_rate(self) -> int: ...

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        """Arrays of fixed shape and type with one row an index. Safe to call from several threads."""
        ...

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        """Noisy and clean waveforms from rows of `draw`. Runs under `jit`."""
        ...
