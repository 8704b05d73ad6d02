"""The Fourier neural operator as the paper prints it (Mirpuri, section III)."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from fno_jax.spectral_convolution import SpectralConvolution, Transform
from fno_jax.table import Table
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec
from signal_core.masking import normalise_level
from signal_core.waveform_model import WaveformModel


@dataclasses.dataclass(frozen=True)
class FNOConfig:
    """The defaults give the paper's 65.6 M parameters.

    Attributes:
      layers: The number of Fourier layers.
      modes: Fourier modes kept. They reach `modes / seconds` hertz.
      width: Channels in each layer. The paper gives none; this one matches its parameter count.
      projection_width: Hidden channels on the way back to one sample.
      coordinates: Whether the position of equation 2 is a second input channel.
      seconds: The duration that the operator is trained on and applied to.
      transform: How the spectral convolution is computed. The weights suit either.
      tabulated: If not 0, the layers run on a `Table` with this many amplitudes. The weights suit that too.
    """

    layers: int = 10
    modes: int = 48
    width: int = 260
    projection_width: int = 128
    coordinates: bool = True
    seconds: float = 2.0
    transform: Transform = "dft"
    tabulated: int = 0

    def __post_init__(self) -> None:
        if (
            min(self.modes, self.width, self.projection_width, self.seconds) <= 0
            or min(self.layers, self.tabulated) < 0
        ):
            raise InputError(f"the sizes must be positive in {self}")


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. `jax.nn.gelu` goes through erfc, which is slower and which ONNX lacks."""
    return 0.5 * x * (1 + lax.erf(x * float(np.sqrt(0.5))))


def with_coordinates(
    signal: Float[Array, "batch samples 1"], table: Table | None = None
) -> Float[Array, "batch samples 2"]:
    """Equation 2: appends c_t = t / (T - 1)."""
    size = table.size if table else signal.shape[1]
    position = table.position if table else jnp.arange(size, dtype=signal.dtype)
    return jnp.concatenate([signal, jnp.broadcast_to(position[:, None] / max(size - 1, 1), signal.shape)], -1)


def _mirrored(half: Float[Array, "rows half"], columns: int) -> Float[Array, "rows columns"]:
    return jnp.concatenate([half, -half], axis=1)[:, :columns]


def _paired_start(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Float[Array, "inputs width"]:
    """The second half of the channels is minus the first."""
    return _mirrored(jax.random.normal(key, (shape[0], (shape[1] + 1) // 2), dtype), shape[1])


def _linear_start(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Float[Array, "inputs width"]:
    """GELU(u) - GELU(-u) = u, so paired channels pass through ten layers undistorted."""
    half = nn.initializers.orthogonal()(key, ((shape[0] + 1) // 2, (shape[1] + 1) // 2), dtype)
    return _mirrored(_mirrored(half.T, shape[0]).T, shape[1])


class FourierLayer(nn.Module):
    """Equation 1: sigma(W v + F^-1 (R . F v))."""

    modes: int
    transform: Transform = "dft"
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, v: Float[Array, "batch samples width"], table: Table | None = None
    ) -> Float[Array, "batch samples width"]:
        width = v.shape[-1]
        local = nn.Dense(width, kernel_init=_linear_start, dtype=self.dtype, name="local")
        spectral = SpectralConvolution(width, self.modes, self.transform, self.dtype, name="spectral")
        return gelu(local(v) + spectral(v, table))


class FNO(WaveformModel):
    """Lifts each sample to `width` channels, applies the Fourier layers, and projects back."""

    config: FNOConfig

    @property
    def spec(self) -> InputSpec:
        seconds = self.config.seconds
        return InputSpec(
            "speech",
            chunk=seconds,
            context=seconds / 8,
            any_length=False,
            onnx_obstacle="it takes whole-segment FFTs" if self.config.transform == "fft" else None,
        )

    @nn.compact
    def __call__(
        self,
        waveform: Float[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Float[Array, "batch samples"]:
        config = self.config
        waveform, level = normalise_level(waveform, lengths)
        table = Table(waveform, config.modes, config.tabulated) if config.tabulated else None
        v = (table.waveform if table else waveform)[..., None]
        v = with_coordinates(v, table) if config.coordinates else v
        v = nn.Dense(config.width, kernel_init=_paired_start, dtype=self.dtype, name="lift")(v)
        for index in range(config.layers):
            v = FourierLayer(config.modes, config.transform, self.dtype, name=f"layer_{index}")(v, table)
        v = gelu(
            nn.Dense(config.projection_width, kernel_init=_linear_start, dtype=self.dtype, name="project")(v)
        )
        output = nn.Dense(1, kernel_init=nn.initializers.normal(1e-3), name="output")(v)[..., 0]
        return (table.to_samples(output) if table else output) * level
