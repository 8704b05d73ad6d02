"""Section 3.1: the short-time fractional Fourier transform, with a learnable order.

Both kernels multiply a frame by a chirp before the DFT, so the view costs little more than an STFT.
"""

import math
import typing

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact

from fracfusion_jax.config import Kernel, OrderChoice
from signal_core.errors import InputError
from signal_core.fft import cosine_and_sine
from signal_core.stft import Framing, Spectrum, analyse, overlap_add, slide, synthesise

# Near order 1, a change of 0.002 turns the centred chirp by a radian: the optimiser must take small steps.
CENTRED_ORDER_STEP = 0.02


def paper_chirps(order: Float[Array, ""], framing: Framing) -> tuple[Spectrum, Spectrum]:
    """Equations 1 and 2: exp(-j pi tan(theta/2) n^2 / N) before the DFT, and over sqrt(sin theta) after."""
    size = framing.reference_frame or framing.frame
    theta = order * jnp.pi / 2
    rate = -jnp.pi * jnp.tan(theta / 2) / size
    before = rate * (np.arange(framing.frame) * size / framing.frame) ** 2
    after = rate * np.arange(framing.bins) ** 2
    return _phasor(before), _phasor(after).scaled(jax.lax.rsqrt(jnp.sin(theta)))


def centred_chirp(order: Float[Array, ""], framing: Framing) -> Spectrum:
    """exp(j pi cot(theta) (n - N/2)^2 / N). Orders below 1 collapse falling sweeps, and above 1 rising."""
    size = framing.reference_frame or framing.frame
    cotangent = jnp.tan((1 - order) * jnp.pi / 2)
    return _phasor(jnp.pi * cotangent * size * (np.arange(framing.frame) / framing.frame - 0.5) ** 2)


def fractional_spectra(
    frames: Inexact[Array, "*batch time frame"], order: Float[Array, ""], framing: Framing, kernel: Kernel
) -> Spectrum:
    """The windowed fractional transform of each frame."""
    before, after = _chirps(order, framing, kernel)
    spectra = analyse(frames, framing, before)
    return spectra if after is None else spectra.times(after)


def _chirps(order: Float[Array, ""], framing: Framing, kernel: Kernel) -> tuple[Spectrum, Spectrum | None]:
    """What multiplies a frame before the DFT, and its bins afterwards."""
    _check_choice("kernel", kernel, Kernel)
    return (centred_chirp(order, framing), None) if kernel == "centred" else paper_chirps(order, framing)


def _check_choice(name: str, value: str, choices: object) -> None:
    if value not in typing.get_args(choices):
        raise InputError(f"{name} must be one of {typing.get_args(choices)}, not {value!r}")


def fractional_matrix(
    order: Float[Array, ""], framing: Framing, kernel: Kernel
) -> Float[Array, "frame two_bins"]:
    """The same transform as a matrix for `project`: real parts, then imaginary parts."""
    return jnp.concatenate(fractional_spectra(jnp.eye(framing.frame), order, framing, kernel), axis=1)


def _phasor(angle: Float[Array, " n"]) -> Spectrum:
    return Spectrum(*cosine_and_sine(angle / (2 * math.pi)))


class FractionalTransform(nn.Module):
    """The fractional transform of each frame.

    Attributes:
      kernel: "paper" is Algorithm 1, with orders in (0, 1). "centred" has orders in (0, 2).
      order_choice: "learned" trains one order, from `initial_order`. The others try every order of
        `order_bank` on the input and keep the one whose spectrum is most concentrated.
    """

    framing: Framing
    kernel: Kernel = "centred"
    initial_order: float = 0.988
    order_choice: OrderChoice = "learned"
    order_bank: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        _check_choice("kernel", self.kernel, Kernel)
        _check_choice("order_choice", self.order_choice, OrderChoice)
        super().__post_init__()

    def __call__(
        self, frames: Inexact[Array, "batch time frame"], valid: Float[Array, "batch time"] | None = None
    ) -> Spectrum:
        if self.order_choice != "learned":
            return self._most_concentrated(frames, valid)
        order = self._learned_order()
        self.sow("summaries", "order", order)
        return fractional_spectra(frames, order, self.framing, self.kernel)

    @nn.compact
    def _learned_order(self) -> Float[Array, ""]:
        middle, step = (0.5, 1.0) if self.kernel == "paper" else (1.0, CENTRED_ORDER_STEP)
        if not 0 < self.initial_order < 2 * middle:
            raise InputError(
                f"the {self.kernel} kernel's order lies between 0 and {2 * middle:g}, "
                f"but initial_order is {self.initial_order}"
            )
        start = math.atanh(self.initial_order / middle - 1) / step
        raw = self.param("raw_order", nn.initializers.constant(start), (), jnp.float32)
        return middle * (jnp.tanh(raw * step) + 1)

    def _most_concentrated(
        self, frames: Inexact[Array, "batch time frame"], valid: Float[Array, "batch time"] | None
    ) -> Spectrum:
        views = [
            fractional_spectra(frames, jnp.float32(order), self.framing, self.kernel)
            for order in self.order_bank
        ]
        # At equal energy, the smaller the summed magnitude, the fewer bins hold it.
        magnitude = jnp.stack([jnp.sum(jnp.sqrt(view.power), -1) for view in views])
        energy = jnp.stack([jnp.sum(view.power, -1) for view in views])
        if self.order_choice == "per_segment":
            weight = 1.0 if valid is None else valid
            magnitude, energy = (jnp.sum(part * weight, -1, keepdims=True) for part in (magnitude, energy))
        chosen = jnp.argmin(magnitude * jax.lax.rsqrt(energy + 1e-20), axis=0)
        self.sow("summaries", "order", jnp.mean(jnp.asarray(self.order_bank)[chosen]))
        picks = [view.scaled((chosen == index)[..., None]) for index, view in enumerate(views)]
        return Spectrum(*(jnp.sum(jnp.stack(parts), 0) for parts in zip(*picks, strict=True)))


class STFrFT(FractionalTransform):
    """Algorithm 1 from the waveform: one hop of padding each side, then every whole frame.

    The waveform may be complex. A framing with as many bins as samples keeps all that `inverse` needs.
    """

    def __call__(self, waveform: Inexact[Array, "batch samples"]) -> Spectrum:  # type: ignore[override]
        frame, hop = self.framing.frame, self.framing.hop
        count = max((waveform.shape[1] + 2 * hop - frame) // hop + 1, 1)
        return super().__call__(slide(waveform[:, : (count - 2) * hop + frame], frame, hop, hop, count))

    def inverse(self, spectrum: Spectrum, samples: int) -> Complex[Array, "batch samples"]:
        """The waveform whose transform is nearest to `spectrum`. For a real signal, take its real part."""
        framing = self.framing
        if not framing.two_sided or self.order_choice != "learned":
            raise InputError(
                f"the inverse needs a learned order and all {framing.frame} bins: after the chirp a frame is "
                "complex, so half of its spectrum does not imply the other"
            )
        before, after = _chirps(self._learned_order(), framing, self.kernel)
        if after is not None:
            spectrum = spectrum.times(after.conjugate()).scaled(1 / (after.real**2 + after.imag**2))
        frames = synthesise(spectrum, framing) * jax.lax.complex(*before.conjugate())
        weights = jnp.broadcast_to((framing.taper() ** 2).astype(np.float32), frames.shape)
        joined, coverage = (overlap_add(part, framing, samples, framing.hop) for part in (frames, weights))
        return joined / jnp.maximum(coverage, 1e-12)
