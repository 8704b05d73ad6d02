"""Up to three signals of any frequency, bandwidth and sweep, in varied noise."""

import math
import random

from data_pipelines.radio.emitter import TONE_PERIOD, Emitter
from data_pipelines.radio.modulations import MODULATIONS
from data_pipelines.radio.noise import Noise
from data_pipelines.radio.scene import Scene

EMITTERS = 3
SHORTEST_SYMBOL = 2.5
_MODULATED = [emitter for name, emitter in MODULATIONS.items() if name != "CW"]


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def modulated(rng: random.Random) -> Emitter:
    emitter = rng.choice(_MODULATED)
    length = log_uniform(rng, 60, 1000) if rng.random() < 0.4 else log_uniform(rng, SHORTEST_SYMBOL, 4000)
    if emitter.pulse == "rrc":
        emitter = emitter._replace(
            pulse=rng.choice(("rrc", "rrc", "rrc_0.15", "rrc_0.8", "rectangular", "rectangular"))
        )
    if emitter.deviation and rng.random() < 0.3:
        # At the top of this range, keying becomes frequency hopping.
        emitter = emitter._replace(deviation=emitter.deviation * log_uniform(rng, 0.5, max(length / 20, 1)))
    return emitter._replace(symbol_length=length)


def _frequency_modulated(rng: random.Random) -> Emitter:
    length = log_uniform(rng, 15, 8000)
    return Emitter(
        message=rng.choice(("tone", "tone", "noise")),
        pulse="interpolating",
        symbol_length=length,
        deviation=log_uniform(rng, 0.1, min(length / 4, 30)),
    )


def _swept(emitter: Emitter, rng: random.Random, samples: int) -> Emitter:
    end = rng.uniform(0.005, 0.495)
    sweep = (end - emitter.frequency) * (1 if rng.random() < 0.7 else log_uniform(rng, 1e-4, 1))
    if rng.random() < 0.25:
        period = round(log_uniform(rng, 200, 40_000))
        return emitter._replace(rate=sweep / period, sweep_period=period)
    return emitter._replace(rate=sweep / samples)


def _gated(emitter: Emitter, rng: random.Random, samples: int) -> Emitter:
    period = samples if rng.random() < 0.6 else max(round(log_uniform(rng, samples / 50, samples)), 8)
    length = max(round(period * log_uniform(rng, 0.02, 0.9)), 4)
    return emitter._replace(
        gate_period=period, gate_start=rng.randint(0, period - length), gate_length=length
    )


def _emitter(rng: random.Random, samples: int) -> Emitter:
    (kind,) = rng.choices(("sine", "square", "triangle", "chirp", "modulated", "fm"), (8, 8, 5, 22, 42, 15))
    if kind == "modulated":
        emitter = modulated(rng)
    elif kind == "fm":
        emitter = _frequency_modulated(rng)
    else:
        emitter = Emitter(wave="sine" if kind == "chirp" else kind)
    emitter = emitter._replace(
        frequency=rng.uniform(0.003, 0.497) if rng.random() < 0.88 else log_uniform(rng, 2e-4, 0.05),
        phase=rng.random(),
        clock_offset=rng.uniform(0, TONE_PERIOD),
        key=rng.getrandbits(31),
    )
    if kind == "chirp" or rng.random() < 0.06:
        emitter = _swept(emitter, rng, samples)
    return _gated(emitter, rng, samples) if rng.random() < 0.2 else emitter


def noise(rng: random.Random) -> Noise:
    if rng.random() < 0.55:
        return Noise(poisson=rng.random() < 0.15)
    pink = rng.random() < 0.4
    # Away from zero, both flanks show, as they do around the centre of an IQ recording. A tall hump there
    # would look just like a signal, so it stays low.
    centre = rng.uniform(0, 0.5) if rng.random() < (0.35 if pink else 0.15) else 0
    return Noise(
        white=0 if pink else log_uniform(rng, 0.3 if centre else 0.003, 1),
        slope=rng.uniform(0.7, 1.15) if pink else rng.uniform(1, 2),
        knee=log_uniform(rng, 3e-6, 1e-3) if pink else log_uniform(rng, 0.003, 0.1),
        centre=centre,
        ripple=rng.uniform(0, 1) ** 2,
        ripple_phase=rng.random(),
        drift=rng.uniform(0, 0.15) * (rng.random() < 0.4),
    )


def varied_scene(rng: random.Random, samples: int) -> Scene:
    (length,) = rng.choices(
        (samples, samples * rng.uniform(0.5, 1), log_uniform(rng, 64, samples)), (3, 5, 2)
    )
    length = round(length)
    (count,) = rng.choices((1, 2, EMITTERS), (65, 20, 15))
    emitters = [_emitter(rng, length)._replace(amplitude=10 ** -rng.random()) for _ in range(count)]
    # A short example starts at a higher SNR, so that there is still something to find.
    lowest = min(-20 + 10 * math.log10(samples / length), 5)
    (snr_db,) = rng.choices(
        (rng.uniform(lowest, lowest + 20), rng.uniform(0, 25), rng.uniform(25, 60)), (60, 30, 10)
    )
    return Scene("varied", 1.0, tuple(emitters), noise(rng), snr_db, length)
