"""The protocol that the trainer, the chunker and the exporter expect of every model."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Inexact, Int, PyTree

from signal_core.input_spec import InputSpec


class WaveformModel(nn.Module):
    """A network from waveform to waveform.

    A subclass narrows `config` to its own frozen dataclass, whose fields are JSON values (tuples for
    lists). It normalises the level itself and returns the input's level. `dtype` is the precision of
    the layers; parameters, transforms and the output stay float32. Scalars sown into the "summaries"
    collection are logged during training.

    A training step gives a "dropout" rng, lets the model change its other collections, such as
    "batch_stats", and passes `train=True` if `__call__` has that argument.
    """

    config: Any
    dtype: DTypeLike = jnp.float32

    @property
    def spec(self) -> InputSpec:
        raise NotImplementedError

    def __call__(
        self,
        waveform: Inexact[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Inexact[Array, "batch samples"]:
        """Enhances `waveform`. The rate is static; samples from `lengths` on are padding."""
        raise NotImplementedError


class StagedModel(WaveformModel):
    """Three stages, of which the costly one serves many sample rates, and is compiled once for all."""

    def before(
        self, waveform: Float[Array, "batch samples"], sample_rate: int, lengths: Int[Array, " batch"] | None
    ) -> tuple[PyTree, PyTree]:
        """What `core` takes, and what goes around it to `after`."""
        raise NotImplementedError

    def core(self, inner: PyTree, sample_rate: int) -> PyTree:
        """The costly stage. Its rate is at most `spec.core_rate`."""
        raise NotImplementedError

    def after(self, result: PyTree, sample_rate: int, outer: PyTree) -> Float[Array, "batch samples"]:
        raise NotImplementedError

    def __call__(
        self,
        waveform: Float[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Float[Array, "batch samples"]:
        inner, outer = self.before(waveform, sample_rate, lengths)
        return self.after(
            self.core(inner, min(sample_rate, self.spec.core_rate or sample_rate)), sample_rate, outer
        )
