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
MESSAGES = ("symbols", "summed_symbols", "ofdm", "tone", "noise", "upper_sideband", "lower_sideband")
FOREVER = 2**30
TICKS = 16  # A symbol lasts a whole number of sixteenths of a sample, which keeps its clock exact.
OFDM_SIZE, OFDM_PREFIX = 64, 16
OFDM_CARRIERS = np.r_[-26:0, 1:27]
OFDM_BLOCK = OFDM_SIZE + OFDM_PREFIX
TONE_PERIOD = 8  # Symbols.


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
                for name in ("amplitude", "phase", "bias", "depth", "deviation")
            },
            **{
                name: getattr(self, name)
                for name in ("sweep_period", "gate_period", "gate_start", "gate_length", "key")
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
    # An alphabet repeats along its row, so labels need not be reduced to its order first.
    points = jnp.asarray(table, jnp.complex64)[
        emitter["alphabet"], labels(emitter["key"], alphabets.LARGEST, count)
    ]

    block_time = np.arange(-OFDM_PREFIX, OFDM_SIZE) / OFDM_SIZE
    carriers = np.exp(2j * np.pi * np.outer(OFDM_CARRIERS, block_time)) / np.sqrt(len(OFDM_CARRIERS))
    data = points.reshape(-1, OFDM_BLOCK)[:, : len(OFDM_CARRIERS)]
    ofdm = jnp.sum(data[:, :, None] * carriers.astype(np.complex64), axis=1).ravel()

    # An analogue programme is Gaussian noise between 0.05 and 0.25 cycles a symbol.
    lag = np.arange(-24, 25)
    band = np.sinc(0.2 * lag) * np.hanning(len(lag)) * np.exp(2j * np.pi * 0.15 * lag)
    white = jax.random.normal(jax.random.key(~emitter["key"]), (count + len(lag),))
    taps = (band / np.linalg.norm(band)).astype(np.complex64)
    analytic = jnp.sum(white[jnp.arange(count)[:, None] + jnp.arange(len(lag))] * taps, axis=1)

    options = {
        "symbols": points,
        "summed_symbols": jnp.cumsum(points.real),
        "ofdm": ofdm,
        "tone": phasor(jnp.arange(count) / TONE_PERIOD).real,
        "noise": analytic.real * 2**0.5,
        "upper_sideband": analytic.conj(),
        "lower_sideband": analytic,
    }
    return jnp.stack([options[name] for name in MESSAGES])[emitter["message"]]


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


def synthesise(emitter: Mapping[str, Array], samples: int, symbols: int) -> Complex[Array, " samples"]:
    """One encoded emitter's complex signal, at no particular level. With no message, `symbols` is 0."""
    time = jnp.arange(samples)
    message = _message(emitter, time, symbols) if symbols else jnp.zeros(samples, jnp.complex64)
    swept = time % emitter["sweep_period"]
    cycles = (emitter["frequency"] * swept + emitter["curve"] * swept * swept) * 2.0**-32
    cycles += (
        emitter["curve_remainder"] * swept * swept + emitter["phase"] + emitter["deviation"] * message.real
    )
    carrier = jax.lax.complex(_wave(cycles, emitter["wave"]), _wave(cycles - 0.25, emitter["wave"]))
    gate = (time - emitter["gate_start"]) % emitter["gate_period"] < emitter["gate_length"]
    return gate * (emitter["bias"] + emitter["depth"] * message) * carrier
