"""The Fourier neural operator as the paper prints it (Mirpuri, section III)."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from fno_jax.spectral_convolution import SpectralConvolution, Transform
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
    """

    layers: int = 10
    modes: int = 48
    width: int = 260
    projection_width: int = 128
    coordinates: bool = True
    seconds: float = 2.0
    transform: Transform = "dft"

    def __post_init__(self) -> None:
        if min(self.modes, self.width, self.projection_width, self.seconds) <= 0 or self.layers < 0:
            raise InputError(f"the sizes must be positive in {self}")


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. `jax.nn.gelu` goes through erfc, which is slower and which ONNX lacks."""
    return 0.5 * x * (1 + lax.erf(x * float(np.sqrt(0.5))))


def with_coordinates(signal: Float[Array, "batch samples 1"]) -> Float[Array, "batch samples 2"]:
    """Equation 2: appends c_t = t / (T - 1)."""
    size = signal.shape[1]
    position = jnp.arange(size, dtype=signal.dtype)[:, None] / max(size - 1, 1)
    return jnp.concatenate([signal, jnp.broadcast_to(position, signal.shape)], axis=-1)


class FourierLayer(nn.Module):
    """Equation 1: sigma(W v + F^-1 (R . F v))."""

    modes: int
    transform: Transform = "dft"
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, v: Float[Array, "batch samples width"]) -> Float[Array, "batch samples width"]:
        width = v.shape[-1]
        # He's scale, or ten layers without skips would shrink the signal to nothing.
        local = nn.Dense(width, kernel_init=nn.initializers.he_normal(), dtype=self.dtype, name="local")
        spectral = SpectralConvolution(width, self.modes, self.transform, self.dtype, name="spectral")
        return gelu(local(v) + spectral(v))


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
        v = with_coordinates(waveform[..., None]) if config.coordinates else waveform[..., None]
        v = nn.Dense(config.width, dtype=self.dtype, name="lift")(v)
        for index in range(config.layers):
            v = FourierLayer(config.modes, config.transform, self.dtype, name=f"layer_{index}")(v)
        v = gelu(nn.Dense(config.projection_width, dtype=self.dtype, name="project")(v))
        return nn.Dense(1, name="output")(v)[..., 0] * level
