"""A lone sine, triangle or square wave, steady or swept, fitted to a real block as one shape.

Its harmonics, aliased ones too, all follow from an amplitude and a phase law. Fitting them as separate lines
costs three numbers each, and loses those that lie under the noise.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fracfusion_jax.em.guarded.planes import means
from fracfusion_jax.em.lines import EXACT
from fracfusion_jax.em.transforms import power
from signal_core.fft import cosine_and_sine, fft, ifft, phasor

SINE, TRIANGLE, SQUARE = range(3)
_BAND = 128  # Bins that share one estimate of the noise.
_LEFT_OVER = 20.0  # Over the noise in a periodogram, whose highest bin of noise alone is about 12.
_SINE_FAVOUR = 4.0  # Noise powers by which another shape must fit better, since most carriers are sines.
_MOST_KURTOSIS = 3.8  # Above it there are impulses or steps, which the network is made for.
# A square's edges start this wide, in cycles, and narrow at each step until only their doubt is left.
_FIRST_EDGE, _NARROWING, _EDGE_STEPS = 0.04, 0.6, 16
_DOUBT = 0.7  # An edge's doubt, in spacings of the samples' phases, at an SNR of 1.

Samples = Float[Array, " size"]


class _PhaseLaw(NamedTuple):
    """The phase in cycles is `coarse + terms @ basis`. Float32 could not hold it in one piece."""

    coarse: Samples
    basis: Float[Array, "3 size"]  # 1, time, and its square if the wave sweeps.
    terms: Float[Array, " 3"]

    def cycles(self) -> Samples:
        cycles = self.coarse + sum(term * row for term, row in zip(self.terms, self.basis, strict=True))
        return cycles - jnp.round(cycles)


def lone_wave(
    blocks: Float[Array, "rows size"], present: Float[Array, "rows size"], rates: Float[Array, " rows"]
) -> Float[Array, "rows size"]:
    """The wave that sweeps at about each of `rates`, or zeros unless taking it out leaves only noise."""

    def of_block(row: tuple[Samples, Samples, Array]) -> Samples:
        return _fit(*row[:2], _strongest(*row))

    return jax.lax.map(of_block, jax.lax.stop_gradient((blocks, present, rates)))


def _over_the_noise(powers: Float[Array, " bins"]) -> Float[Array, " bins"]:
    """Each bin over the bands two away on either side, which follow a slope. 0 at the ends."""
    bands = means(powers, _BAND)
    noise = jnp.pad(jnp.sqrt(bands[:-4] * bands[4:]) + 1e-20, 2, constant_values=jnp.inf)
    return (powers.reshape(-1, _BAND) / noise[:, None]).ravel()


def _strongest(block: Samples, present: Samples, rate: Float[Array, ""]) -> _PhaseLaw:
    size, curve = len(block), rate / 2 * 2.0**32  # Whole 2^32ths of a cycle wrap exactly.
    time = jnp.arange(size) - size // 2
    sweep = (
        jnp.round(curve).astype(jnp.int32) * time**2 * 2.0**-32
        + (curve - jnp.round(curve)) * 2.0**-32 * time**2
    )
    spectrum = fft(block * phasor(-sweep))[: size // 2]
    peak = jnp.argmax(_over_the_noise(power(spectrum)))

    middle = jnp.sum(present * time) / present.sum()
    place = (time - middle) / present.sum()
    basis = jnp.stack([jnp.ones(size), place, place**2 * (curve != 0)])
    terms = jnp.zeros(3).at[0].set(jnp.angle(spectrum[peak]) / (2 * jnp.pi))
    return _PhaseLaw(sweep + peak * jnp.arange(size) % size / size, basis, terms)


def _from_the_edge(cycles: Samples) -> Samples:
    """How far inside the positive half of its cycle each sample lies."""
    return 0.25 - jnp.abs(cycles)


def _shape(kind: Array | int, cycles: Samples, edge: Array | float) -> tuple[Samples, Samples]:
    """A wave that peaks at whole cycles, and its slope."""
    cosine, sine = cosine_and_sine(cycles)
    square, falling = jnp.tanh(_from_the_edge(cycles) / edge), -jnp.sign(cycles)
    value = jnp.where(kind == SINE, cosine, jnp.where(kind == TRIANGLE, 4 * _from_the_edge(cycles), square))
    # The true edges are sharp, which makes the error grow half as fast again as these soft ones predict.
    steepness = jnp.where(kind == TRIANGLE, 4, 1.5 * (1 - square**2) / edge)
    return value, jnp.where(kind == SINE, -2 * jnp.pi * sine, falling * steepness)


def _amplitude(kind: Array | int, block: Samples, value: Samples) -> Float[Array, ""]:
    return jnp.sum(block * value) / (jnp.sum(jnp.where(kind == SQUARE, jnp.abs(value), value**2)) + 1e-9)


def _refined(
    law: _PhaseLaw,
    kind: Array | int,
    block: Samples,
    present: Samples,
    steps: Array | int,
    last_edge: Array | float,
) -> _PhaseLaw:
    """By Gauss-Newton steps."""

    def step(index: Array, terms: Array) -> Array:
        edge = jnp.maximum(_FIRST_EDGE * _NARROWING**index, last_edge)
        value, slope = (part * present for part in _shape(kind, law._replace(terms=terms).cycles(), edge))
        error = block / _amplitude(kind, block, value) - value
        rows = jnp.concatenate([law.basis * slope, error[None]])
        products = jnp.einsum("in,jn->ij", rows, rows, precision=EXACT)
        curvature = products[:3, :3] + (1e-6 * products[0, 0] + 1) * jnp.eye(3)
        # Cramer's rule, scaled to stay within float32.
        inverse = jnp.cross(jnp.roll(curvature, -1, 0) / products[0, 0], jnp.roll(curvature, -2, 0))
        move = jnp.sum(inverse * products[:3, 3], axis=1) / jnp.sum(inverse[0] * curvature[0])
        return terms + jnp.nan_to_num(move, posinf=0, neginf=0)

    return law._replace(terms=jax.lax.fori_loop(0, steps, step, law.terms))


class _Fit(NamedTuple):
    law: _PhaseLaw
    kind: Array | int
    target: Samples  # The block, with its noise evened out once that is known.
    edge: Array | float


def _fit(block: Samples, present: Samples, law: _PhaseLaw) -> Samples:
    count = present.sum()

    def improve(stage: Array, fit: _Fit) -> _Fit:
        """First as a sine, then as the shape that suits, and last with the noise's colour known."""
        steps = jnp.where(fit.kind == SQUARE, _EDGE_STEPS, 4 - stage)
        law = _refined(fit.law, fit.kind, fit.target, present, steps, fit.edge)
        shapes = jnp.stack([_shape(kind, law.cycles(), fit.edge)[0] * present for kind in range(3)])
        matches, energies = jnp.sum(shapes * block, axis=1), jnp.sum(shapes**2, axis=1)
        explained = matches**2 / energies
        favour = _SINE_FAVOUR * (jnp.sum(block**2) - explained.max()) / count
        kind = jnp.where(stage == 0, jnp.argmax(explained.at[SINE].add(favour)), fit.kind)
        size = matches[kind] / energies[kind]
        weighted, noise = _evened(block - size * shapes[kind])
        edge = (3 + _DOUBT * noise * len(block) / count / size**2) / count
        target = size * shapes[kind] + weighted * present
        return _Fit(law, kind, jnp.where(stage == 0, block, target), jnp.where(stage == 2, fit.edge, edge))

    law, kind, _, edge = jax.lax.fori_loop(0, 3, improve, _Fit(law, SINE, block, _FIRST_EDGE / 2))
    value = _shape(kind, law.cycles(), edge)[0] * present
    size = _amplitude(kind, block, value)
    # A sample too near an edge to be placed by the phase law is placed by its own value.
    noise = jnp.sum((block - size * value) ** 2) / count + 1e-12
    placed = jnp.tanh(_from_the_edge(law.cycles()) / edge + size * block / noise) * present
    value = jnp.where(kind == SQUARE, placed, value)
    wave = value * _amplitude(kind, block, value)
    fits = _is_noise(block - wave, law, count) & ((kind != SQUARE) | _is_sharp(block, present, law, edge))
    return jnp.where(fits, wave, 0)


def _is_sharp(block: Samples, present: Samples, law: _PhaseLaw, edge: Array | float) -> Bool[Array, ""]:
    """False for a square that came through an anti-aliasing filter, whose edges take about a sample."""
    cycles = law.cycles()
    step = cycles[len(cycles) // 2] - cycles[len(cycles) // 2 - 1]
    widths = jnp.stack([edge, jnp.abs(step - jnp.round(step)) / 2])
    squares = jnp.tanh(_from_the_edge(cycles) / widths[:, None]) * present
    sharp, soft = jnp.sum(squares * block, axis=1) ** 2 / jnp.sum(squares**2, axis=1)
    return sharp > soft


def _evened(rest: Samples) -> tuple[Samples, Float[Array, ""]]:
    """`rest` with each band weighted by how quiet it is, and the noise's harmonic mean power."""
    spectrum = fft(rest.astype(jnp.complex64))
    bands = means(power(spectrum), 2 * _BAND)
    weights = 1 / (bands + 0.03 * bands.mean() + 1e-20)
    return ifft(spectrum * jnp.repeat(weights / weights.mean(), 2 * _BAND)).real, 1 / weights.mean()


def _is_noise(rest: Samples, law: _PhaseLaw, count: Float[Array, ""]) -> Bool[Array, ""]:
    """A wave of the wrong shape leaves lines, and one that fades or stops leaves them along its own sweep."""
    size = len(rest)
    along = rest * phasor(jnp.arange(size) % 4 / 4 - law.cycles())  # Puts the wave at a quarter of the rate.
    anywhere, beside = map(_over_the_noise, power(fft(jnp.stack([rest, along]))[:, : size // 2]))
    highest = jnp.maximum(anywhere.max(), 1.5 * beside[size // 4 - _BAND : size // 4 + _BAND].max())
    return (highest < _LEFT_OVER) & (count * jnp.sum(rest**4) < _MOST_KURTOSIS * jnp.sum(rest**2) ** 2)
