"""Framing and the STFT. The DFT is a real matrix product or an FFT, as `signal_core.shortcuts` allows."""

import dataclasses
import functools
import math
from typing import Literal, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Shaped

from signal_core import factored_dft, shortcuts
from signal_core.fft import row_by_row

Window = Literal["sqrt_hann", "hann", "hamming"]
# One length, or an array with one for each row.
Count = TypeVar("Count", int, Array)


class Spectrum(NamedTuple):
    """A complex spectrogram as two real arrays."""

    real: Float[Array, "*batch time freq"]
    imag: Float[Array, "*batch time freq"]

    @property
    def power(self) -> Float[Array, "*batch time freq"]:
        return self.real**2 + self.imag**2

    def scaled(self, gain: Shaped[Array, "..."]) -> "Spectrum":
        return Spectrum(self.real * gain, self.imag * gain)

    def times(self, other: "Spectrum") -> "Spectrum":
        return Spectrum(
            self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real
        )

    def without_lowest(self, bins: int) -> "Spectrum":
        return self.scaled(jnp.asarray(np.arange(self.real.shape[-1]) >= bins, self.real.dtype))

    def resized(self, bins: int) -> "Spectrum":
        return Spectrum(_resized(self.real, bins), _resized(self.imag, bins))

    def from_bin(self, first: int) -> "Spectrum":
        return Spectrum(self.real[..., first:], self.imag[..., first:])

    def conjugate(self) -> "Spectrum":
        return Spectrum(self.real, -self.imag)


@dataclasses.dataclass(frozen=True)
class Framing:
    """Frames of `frame` samples centred every `hop`, and their lowest `bins` DFT bins.

    `reference_frame` is the frame length that this one stands for at another sample rate. Spectra are
    scaled to it, so one sound has one spectrum at every rate.

    With as many bins as samples, the upper half are the negative frequencies, which complex signals need.
    """

    frame: int
    hop: int
    bins: int
    window: Window = "sqrt_hann"
    reference_frame: int | None = None
    causal: bool = False  # Time is the first axis, and `bins` is half of `frame`.

    @property
    def two_sided(self) -> bool:
        return self.bins == self.frame and self.reference_frame is None

    def at_rate(self, sample_rate: float, reference_rate: float) -> "Framing":
        """The same durations and frequencies at `sample_rate`. Bins past its Nyquist frequency are zero."""
        hop = round(self.hop * sample_rate / reference_rate)
        frame = round(self.frame * hop / self.hop)
        return dataclasses.replace(self, frame=frame, hop=hop, reference_frame=self.frame)

    def frame_count(self, samples: Count) -> Count:
        return (samples + self.hop - 1) // self.hop + 1

    def taper(self) -> Float[np.ndarray, " frame"]:
        """The periodic window."""
        hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(self.frame) / self.frame)
        return {"sqrt_hann": np.sqrt(hann), "hann": hann, "hamming": 0.08 + 0.92 * hann}[self.window]

    def analysis_matrix(self) -> Float[np.ndarray, "frame two_bins"]:
        """Takes a frame to its windowed DFT: real parts, then imaginary parts."""
        return (self._windowed_dft() * self.scale()).astype(np.float32)

    def synthesis_matrix(self) -> Float[np.ndarray, "two_bins frame"]:
        """Takes a DFT back to a frame, windowed again for overlap-add."""
        index = np.arange(self.bins)
        copies = np.tile(np.where((index == 0) | (2 * index == self.frame), 1, 2), 2)
        return (self._windowed_dft() * copies / (self.frame * self.scale())).T.astype(np.float32)

    def scale(self) -> float:
        return (self.reference_frame or self.frame) / self.frame

    def _windowed_dft(self) -> Float[np.ndarray, "frame two_bins"]:
        index = np.arange(self.bins)
        angle = 2 * np.pi / self.frame * np.outer(np.arange(self.frame), index)
        below_nyquist = np.tile((2 * index <= self.frame) | self.two_sided, 2)
        return np.hstack([np.cos(angle), -np.sin(angle)]) * below_nyquist * self.taper()[:, None]


def slide(
    waveform: Inexact[Array, "batch samples"], frame: int, hop: int, lead: int, count: int
) -> Inexact[Array, "batch time frame"]:
    """`count` frames, the first starting `lead` samples before the waveform, with zeros outside it."""
    spans = -(-frame // hop)
    blocks = count + spans - 1
    padded = jnp.pad(waveform, ((0, 0), (lead, blocks * hop - lead - waveform.shape[1])))
    padded = padded.reshape(waveform.shape[0], blocks, hop)
    return jnp.concatenate([padded[:, i : i + count, : min(hop, frame - i * hop)] for i in range(spans)], -1)


def to_frames(
    waveform: Inexact[Array, "batch samples"], framing: Framing
) -> Inexact[Array, "batch time frame"]:
    count = framing.frame_count(waveform.shape[1])
    return slide(waveform, framing.frame, framing.hop, framing.frame // 2, count)


def overlap_add(
    frames: Inexact[Array, "batch time frame"], framing: Framing, samples: int, lead: int | None = None
) -> Inexact[Array, "batch samples"]:
    """The transpose of `to_frames`, or of `slide` with this `lead`."""
    hop, spans = framing.hop, -(-framing.frame // framing.hop)
    pieces = [frames[..., i * hop : (i + 1) * hop] for i in range(spans)]
    blocks = sum(
        jnp.pad(piece, ((0, 0), (i, spans - 1 - i), (0, hop - piece.shape[-1])))
        for i, piece in enumerate(pieces)
    )
    lead = framing.frame // 2 if lead is None else lead
    flat = jnp.reshape(blocks, (frames.shape[0], (frames.shape[1] + spans - 1) * hop))
    return flat[:, lead : lead + samples]


def project(
    frames: Float[Array, "*batch time frame"], matrix: Float[Array | np.ndarray, "frame two_bins"]
) -> Spectrum:
    *outer, frame = frames.shape
    # On two axes, so that a learned matrix's gradient needs no transposed copy.
    flat, bins = frames.reshape(math.prod(outer), frame), matrix.shape[1] // 2
    return Spectrum(*((flat @ half).reshape(*outer, bins) for half in (matrix[:, :bins], matrix[:, bins:])))


def _resized(values: Array, size: int) -> Array:
    """Cut, or filled with zeros, along the last axis."""
    if values.shape[-1] >= size:
        return values[..., :size]
    return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, size - values.shape[-1])])


def _is_a_live_step(frames: Array, framing: Framing) -> bool:
    return framing.causal and frames.shape[0] == 1


def analyse(
    frames: Inexact[Array, "*batch time frame"], framing: Framing, chirp: Spectrum | None = None
) -> Spectrum:
    """The windowed DFT of each frame, after multiplying it by `chirp` if there is one."""
    if jnp.iscomplexobj(frames):
        first, second = (analyse(part, framing, chirp) for part in (frames.real, frames.imag))
        return Spectrum(first.real - second.imag, first.imag + second.real)
    taper = (framing.taper() * framing.scale()).astype(np.float32)
    if chirp is None and _is_a_live_step(frames, framing):
        return Spectrum(*jnp.split(factored_dft.forward(frames, taper), 2, axis=-1))
    if framing.two_sided or not shortcuts.allowed().fixed_shapes:
        matrix: Array | np.ndarray = framing.analysis_matrix()
        if chirp is not None:
            column = Spectrum(chirp.real[:, None], chirp.imag[:, None])
            matrix = jnp.concatenate(Spectrum(*jnp.split(matrix, 2, axis=1)).times(column), axis=1)
        return project(frames, matrix)

    def transform(rows: Array) -> Array:
        if chirp is None:
            return jnp.fft.rfft(rows * taper)
        return jnp.fft.fft(jax.lax.complex(*chirp.scaled(taper).scaled(rows)))[..., : framing.frame // 2 + 1]

    spectrum = _resized(row_by_row(transform, frames, framing.frame), framing.bins)
    return Spectrum(spectrum.real, spectrum.imag)


def synthesise(spectrum: Spectrum, framing: Framing) -> Inexact[Array, "*batch time frame"]:
    """Each DFT as a frame, windowed again for overlap-add. Two-sided ones give complex frames."""
    if framing.two_sided:
        inverse = np.fft.ifft(np.eye(framing.frame)) * framing.taper()
        return jax.lax.complex(*spectrum) @ inverse.astype(np.complex64)
    if _is_a_live_step(spectrum.real, framing):
        parts = jnp.concatenate(spectrum, -1) * np.where(np.arange(framing.frame) == 0, 0.5, 1).astype(
            np.float32
        )
        return factored_dft.transposed(parts, framing.taper() * 2 / (framing.frame * framing.scale()))
    if not shortcuts.allowed().fixed_shapes:
        from_real, from_imag = np.split(framing.synthesis_matrix(), 2)
        return spectrum.real @ from_real + spectrum.imag @ from_imag
    bins = _resized(jax.lax.complex(*spectrum), framing.frame // 2 + 1)
    frames = row_by_row(functools.partial(jnp.fft.irfft, n=framing.frame), bins, framing.frame)
    return frames * (framing.taper() / framing.scale()).astype(np.float32)


def stft(waveform: Inexact[Array, "batch samples"], framing: Framing) -> Spectrum:
    return analyse(to_frames(waveform, framing), framing)


def istft(
    spectrum: Spectrum, framing: Framing, samples: int, valid: Float[Array, "batch time"] | None = None
) -> Inexact[Array, "batch samples"]:
    """The least-squares inverse of `stft`, from the frames where `valid` is 1."""
    return _join(synthesise(spectrum, framing), framing, samples, valid)


def istft_with_rest(
    enhanced: Spectrum,
    noisy: Spectrum,
    waveform: Float[Array, "batch samples"],
    framing: Framing,
    valid: Float[Array, "batch time"] | None = None,
) -> Float[Array, "batch samples"]:
    """Inverts `enhanced`, and gives whatever `waveform` holds above those bins the gain of the top ones.

    `noisy` is the STFT of `waveform`.
    """
    if 2 * framing.bins >= framing.frame:
        return istft(enhanced, framing, waveform.shape[1], valid)
    change, rest = split_off_top_gain(enhanced, noisy, waveform, framing, valid)
    return istft(change, framing, waveform.shape[1], valid) + rest


def top_gain(enhanced: Spectrum, noisy: Spectrum) -> Float[Array, "*batch time 1"]:
    """The gain of the top quarter of the bins, which whatever lies above them is to follow."""
    top = slice(3 * noisy.real.shape[-1] // 4, None)
    kept, given = (jnp.sum(part.power[..., top], -1, keepdims=True) for part in (enhanced, noisy))
    return jnp.sqrt(jnp.clip(kept / (given + 1e-20), 1e-12, 1.0))


def split_off_top_gain(
    enhanced: Spectrum,
    noisy: Spectrum,
    waveform: Float[Array, "batch samples"],
    framing: Framing,
    valid: Float[Array, "batch time"] | None = None,
) -> tuple[Spectrum, Float[Array, "batch samples"]]:
    """What `enhanced` has beyond `noisy` at its top quarter's gain, and all of `waveform` at that gain."""
    gain = top_gain(enhanced, noisy)
    change = Spectrum(*(after - gain * before for after, before in zip(enhanced, noisy, strict=True)))
    envelope = _join(gain * (framing.taper() ** 2).astype(np.float32), framing, waveform.shape[1], valid)
    return change, envelope * waveform


def _join(
    frames: Inexact[Array, "batch time frame"],
    framing: Framing,
    samples: int,
    valid: Float[Array, "batch time"] | None,
) -> Inexact[Array, "batch samples"]:
    if framing.window == "sqrt_hann" and framing.frame == 2 * framing.hop:
        # The squared windows sum to one, and no frame past a clip's own reaches back into it.
        return overlap_add(frames, framing, samples)
    weight = jnp.ones_like(frames[..., :1].real) if valid is None else valid[..., None]
    coverage = overlap_add(weight * (framing.taper() ** 2).astype(np.float32), framing, samples)
    return overlap_add(frames * weight, framing, samples) / jnp.maximum(coverage, 1e-6)


def compress(
    spectrum: Spectrum, exponent: float, floor: float = 1e-8
) -> tuple[Float[Array, "batch time freq"], Spectrum]:
    """Raises the magnitude to `exponent`, keeping the phase. `floor`, a power, bounds the gradient."""
    power = spectrum.power + floor
    gain = jnp.exp(0.5 * (exponent - 1) * jnp.log(power))
    return jnp.sqrt(power) * gain, spectrum.scaled(gain)
