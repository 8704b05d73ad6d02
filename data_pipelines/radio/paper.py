"""The FracFusion paper's three radio datasets. The paper gives only ranges, so the lists are ours."""

import random
from typing import NamedTuple

from data_pipelines.radio.emitter import TONE_PERIOD, WAVES, Emitter
from data_pipelines.radio.modulations import MODULATIONS

SEGMENT = 51_040  # The paper's training length.

# (carrier, sample rate) in hertz.
CARRIERS = (
    (20e6, 0.16e9),
    (50e6, 0.5e9),
    (100e6, 1.25e9),
    (433.92e6, 5e9),
    (915e6, 10e9),
    (1.57542e9, 25e9),
    (2.45e9, 40e9),
    (5.8e9, 40e9),
    (9.4e9, 80e9),
    (14.25e9, 100e9),
    (24.125e9, 160e9),
    (29.51e9, 160e9),
)
SHAPES = ("lfm", *WAVES)
MODULATED_CARRIER, MODULATED_RATE = 1_000, 48_000
FREQUENCY_OFFSET = 0.02  # Of the carrier, either way.


class Signal(NamedTuple):
    name: str
    sample_rate: float
    emitter: Emitter


def randomised(emitter: Emitter, rng: random.Random) -> Emitter:
    return emitter._replace(
        amplitude=10 ** rng.uniform(-0.5, 0),
        frequency=emitter.frequency * (1 + rng.uniform(-FREQUENCY_OFFSET, FREQUENCY_OFFSET)),
        phase=rng.random(),
        clock_offset=rng.uniform(0, TONE_PERIOD),
        key=rng.getrandbits(31),
    )


def carrier_signal(rng: random.Random, samples: int, fixed: bool) -> Signal:
    """A shape on a carrier. An LFM sweeps 20-100% of the carrier's frequency, or 50% upwards if `fixed`."""
    (carrier, sample_rate), shape = rng.choice(CARRIERS), rng.choice(SHAPES)
    frequency = carrier / sample_rate
    if shape == "lfm":
        sweep = frequency * (0.5 if fixed else rng.choice((-1, 1)) * rng.uniform(0.2, 1))
        emitter = Emitter(frequency=frequency - sweep / 2, rate=sweep / samples)
    else:
        emitter = Emitter(frequency=frequency, wave=shape)
    return Signal(shape, sample_rate, emitter if fixed else randomised(emitter, rng))


def modulated_signal(rng: random.Random, samples: int, fixed: bool) -> Signal:
    name = rng.choice(list(MODULATIONS))
    emitter = MODULATIONS[name]._replace(frequency=MODULATED_CARRIER / MODULATED_RATE)
    return Signal(name, MODULATED_RATE, emitter if fixed else randomised(emitter, rng))
