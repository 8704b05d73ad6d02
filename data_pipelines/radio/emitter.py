"""One formula for every signal:

    gate(n) * (bias + depth * m(n)) * wave(phase + frequency * n + rate * n^2 / 2 + deviation * m(n))

where m is a stream of symbols through a pulse. The host chooses the numbers and the device does the rest.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from data_pipelines.radio import alphabets
from data_pipelines.radio.alphabets import ALPHABETS
from data_pipelines.radio.pulses import PULSES, RESOLUTION, SPAN, pulse_table
from signal_core.fft import phasor

WAVES = ("sine", "square", "triangle")
MESSAGES = (
    "symbols",
    "summed_symbols",
    "ofdm",
    "tone",
    "noise",
    "upper_sideband",
    "lower_sideband",
    "keyed",
    "keyed_incoherently",
)
FOREVER = 2**30
TICKS = 16  # A symbol lasts a whole number of sixteenths of a sample, which keeps its clock exact.
OFDM_SIZE, OFDM_PREFIX = 64, 16
OFDM_CARRIERS = np.r_[-26:0, 1:27]
OFDM_BLOCK = OFDM_SIZE + OFDM_PREFIX
TONE_PERIOD = 8  # Symbols.
_CROWD_RANGE = 0.03  # The weakest copy, over the first.


class Emitter(NamedTuple):
    """One signal. Times are in samples, and phases in cycles."""

    amplitude: float = 1.0  # RMS over the whole example.
    frequency: float = 0.0
    rate: float = 0.0
    phase: float = 0.0
    wave: str = "sine"
    sweep_period: int = FOREVER
    gate_period: int = FOREVER
    gate_start: int = 0
    gate_length: int = FOREVER
    message: str = "symbols"
    alphabet: str = "2psk"
    pulse: str = "rrc"
    symbol_length: float = 240.0
    clock_offset: float = 0.0  # Symbols.
    bias: float = 1.0
    depth: float = 0.0
    deviation: float = 0.0
    duty: float = 1.0  # The share of a keyed message's symbols that are on.
    preamble: int = 0  # Symbols that alternate, from where the gate opens.
    wander: float = 0.0  # How far the carrier's phase strays, over about `wander_length`.
    wander_length: float = 1.0
    copies: int = 1  # Weaker stations of the same kind lie up to `span` cycles a sample higher.
    span: float = 0.0
    key: int = 0  # Seeds the message.

    def encode(self) -> dict[str, int | float]:
        """Numbers that fit 32 bits. Phase wraps in integers, since float32 would soon lose it."""
        ticks = round(self.symbol_length * TICKS)
        curve = self.rate / 2 * 2**32
        return {
            "frequency": _wrapped(round(self.frequency * 2**32)),
            "curve": _wrapped(round(curve)),
            "curve_remainder": (curve - round(curve)) / 2**32,
            "wave": WAVES.index(self.wave),
            "message": MESSAGES.index(self.message),
            "alphabet": list(ALPHABETS).index(self.alphabet),
            "pulse": list(PULSES).index(self.pulse),
            "symbol_ticks": ticks,
            "clock_ticks": round(self.clock_offset * ticks),
            **{
                name: float(getattr(self, name))
                for name in (
                    "amplitude",
                    "phase",
                    "bias",
                    "depth",
                    "deviation",
                    "duty",
                    "wander",
                    "wander_length",
                    "span",
                )
            },
            **{
                name: getattr(self, name)
                for name in (
                    "sweep_period",
                    "gate_period",
                    "gate_start",
                    "gate_length",
                    "preamble",
                    "copies",
                    "key",
                )
            },
        }


def _wrapped(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def symbol_count(samples: int, shortest_symbol: float) -> int:
    """Enough symbols for `samples`, in whole OFDM blocks."""
    return (int(samples / shortest_symbol + SPAN + TONE_PERIOD) // OFDM_BLOCK + 1) * OFDM_BLOCK


def labels(key: Int[Array, ""] | int, order: Int[Array, ""] | int, count: int) -> Int[Array, " count"]:
    """The data that an emitter sends, as indices into its alphabet."""
    return (jax.random.bits(jax.random.key(key), (count,)) % alphabets.LARGEST).astype(jnp.int32) % order


def _symbols(emitter: Mapping[str, Array], count: int) -> Complex[Array, " count"]:
    table = np.stack([np.resize(points, alphabets.LARGEST) for points in ALPHABETS.values()])
    since_gate = jnp.arange(count) - SPAN // 2 - emitter["gate_start"] * TICKS // emitter["symbol_ticks"]
    in_preamble = (since_gate >= 0) & (since_gate < emitter["preamble"])
    data = labels(emitter["key"], alphabets.LARGEST, count)
    data = jnp.where(in_preamble, since_gate % 2 * (alphabets.LARGEST - 1), data)
    # An alphabet repeats along its row, so labels need not be reduced to its order first.
    points = jnp.asarray(table, jnp.complex64)[emitter["alphabet"], data]
    keyed = data < emitter["duty"] * alphabets.LARGEST

    def ofdm() -> Array:
        block_time = np.arange(-OFDM_PREFIX, OFDM_SIZE) / OFDM_SIZE
        carriers = np.exp(2j * np.pi * np.outer(OFDM_CARRIERS, block_time)) / np.sqrt(len(OFDM_CARRIERS))
        blocks = points.reshape(-1, OFDM_BLOCK)[:, : len(OFDM_CARRIERS)]
        return jnp.matmul(blocks, carriers.astype(np.complex64), precision="highest").ravel()

    def programme() -> Array:
        """Gaussian noise between 0.05 and 0.25 cycles a symbol, or one of its sidebands."""
        lag = np.arange(-24, 25)
        band = np.sinc(0.2 * lag) * np.hanning(len(lag)) * np.exp(2j * np.pi * 0.15 * lag)
        white = jax.random.normal(jax.random.key(~emitter["key"]), (count + len(lag),))
        taps = (band / np.linalg.norm(band)).astype(np.complex64)
        analytic = sum(white[start : start + count] * tap for start, tap in enumerate(taps))
        upper, both = (emitter["message"] == MESSAGES.index(name) for name in ("upper_sideband", "noise"))
        return jnp.select([upper, both], [jnp.conj(analytic), jnp.real(analytic) * 2**0.5], analytic)

    options = {
        "symbols": lambda: points,
        "summed_symbols": lambda: jnp.cumsum(points.real) + 0j,
        "ofdm": ofdm,
        "tone": lambda: phasor(jnp.arange(count) / TONE_PERIOD).real + 0j,
        **dict.fromkeys(("noise", "upper_sideband", "lower_sideband"), programme),
        "keyed": lambda: keyed.astype(jnp.complex64),
        # An oscillator that starts afresh for each pulse.
        "keyed_incoherently": lambda: keyed * phasor(jnp.cumsum(~keyed * data) % 97 / 97),
    }
    makers = list(dict.fromkeys(options.values()))
    return jax.lax.switch(
        jnp.array([makers.index(options[name]) for name in MESSAGES])[emitter["message"]], makers
    )


def _message(
    emitter: Mapping[str, Array], time: Int[Array, " samples"], count: int
) -> Complex[Array, " samples"]:
    symbol, ticks = jnp.divmod(time * TICKS + emitter["clock_ticks"], emitter["symbol_ticks"])
    position = ticks / emitter["symbol_ticks"] * RESOLUTION
    entry = jnp.minimum(position.astype(jnp.int32), RESOLUTION - 1)
    pulse = jnp.asarray(pulse_table())[emitter["pulse"]]
    weights = pulse[entry] + (position - entry)[:, None] * jnp.diff(pulse, axis=0)[entry]
    return jnp.sum(_symbols(emitter, count)[symbol[:, None] + np.arange(SPAN)] * weights, axis=1)


def _wave(cycles: Float[Array, " samples"], wave: Int[Array, ""]) -> Float[Array, " samples"]:
    """In phase with a cosine. Squares and triangles are sampled as they are, so their harmonics alias."""
    offset = jnp.abs(cycles - jnp.round(cycles))
    return jnp.select(
        [wave == 0, wave == 1],
        [jnp.cos(2 * jnp.pi * offset), jnp.where(offset < 0.25, 1.0, -1.0)],
        1 - 4 * offset,
    )


def _with_copies(
    signal: Complex[Array, " samples"], emitter: Mapping[str, Array]
) -> Complex[Array, " samples"]:
    def add(index: Array, total: Array) -> Array:
        place, level, delay = jax.random.uniform(jax.random.key(emitter["key"] - index), (3,))
        shifted = signal * phasor(place * emitter["span"] * jnp.arange(len(signal)))
        return total + _CROWD_RANGE**level * jnp.roll(shifted, (delay * len(signal)).astype(jnp.int32))

    return jax.lax.fori_loop(1, emitter["copies"], add, signal)


def synthesise(emitter: Mapping[str, Array], samples: int, symbols: int) -> Complex[Array, " samples"]:
    """One encoded emitter's complex signal, at no particular level. With no message, `symbols` is 0."""
    time = jnp.arange(samples)
    message = jnp.zeros(samples, jnp.complex64)
    if symbols:
        modulated = (emitter["depth"] != 0) | (emitter["deviation"] != 0)
        message = jax.lax.cond(modulated, lambda: _message(emitter, time, symbols), lambda: message)
    swept = time % emitter["sweep_period"]
    cycles = (emitter["frequency"] * swept + emitter["curve"] * swept * swept) * 2.0**-32
    cycles += (
        emitter["curve_remainder"] * swept * swept + emitter["phase"] + emitter["deviation"] * message.real
    )
    drift = time / emitter["wander_length"] + emitter["key"] % 89 / 89
    cycles += emitter["wander"] * (phasor(drift).real + 0.3 * phasor(2.7 * drift).imag)
    carrier = jax.lax.complex(_wave(cycles, emitter["wave"]), _wave(cycles - 0.25, emitter["wave"]))
    gate = (time - emitter["gate_start"]) % emitter["gate_period"] < emitter["gate_length"]
    return _with_copies(gate * (emitter["bias"] + emitter["depth"] * message) * carrier, emitter)
