"""The training mix of `em`: what receivers deliver, with the `varied` scenes among it."""

import math
import random

from data_pipelines.radio import varied
from data_pipelines.radio.emitter import Emitter
from data_pipelines.radio.front_end import FrontEnd
from data_pipelines.radio.modulations import MODULATIONS
from data_pipelines.radio.noise import Noise
from data_pipelines.radio.scene import Scene
from data_pipelines.radio.varied import log_uniform

SHORTEST_SYMBOL = 1.0
_NO_NOISE_DB = 150.0
_NO_SIGNAL_DB = -200.0


def _decibels(rng: random.Random, low: float, high: float) -> float:
    return 10 ** (rng.uniform(low, high) / 20)


def _filter(rng: random.Random, iq: bool, share: float) -> FrontEnd:
    """One that passes `share` of the band. Real signals may lose their bass too, as in a receiver's audio."""
    bass = 0 if iq or rng.random() < 0.75 else rng.uniform(0.005, 0.04)
    return FrontEnd(
        band_width=share / 2 * (1 - 2 * bass) if bass else share,
        band_centre=share / 4 * (1 + 2 * bass) if bass else 0,
        band_edge=log_uniform(rng, 0.006, 0.07) * share,
        band_order=log_uniform(rng, 3, 20) if rng.random() < 0.3 else 0,
        droop=rng.uniform(-0.1, 0.6) * (rng.random() < 0.3),
        stop_level=_decibels(rng, -100, -40),
        stop_lobes=rng.uniform(10, 130),
    )


def _front_end(rng: random.Random, iq: bool, length: int, filtered: float) -> FrontEnd:
    """A receiver that has a filter with probability `filtered`, and perhaps its other faults."""
    front = FrontEnd()
    if rng.random() < filtered:
        front = _filter(
            rng, iq, rng.uniform(0.72, 0.99) if rng.random() < 0.65 else log_uniform(rng, 0.1, 0.72)
        )
        front = front._replace(floor=_decibels(rng, -60, -8) * (rng.random() < 0.4))
    if rng.random() < 0.12:
        start, end = sorted(round(length * rng.uniform(-0.5, 1.5)) for _ in range(2))
        edge = round(length * rng.uniform(0.03, 0.97))
        start, end = rng.choice(((0, edge), (edge, length), (min(start, edge), max(end, edge + length // 5))))
        front = front._replace(step_start=start, step_end=end, step_gain=_decibels(rng, 2, 22))
    if rng.random() < 0.2:
        span = 1 if rng.random() < 0.45 else round(log_uniform(rng, 3, 64))
        front = front._replace(
            impulse_share=min(log_uniform(rng, 1e-4, 2e-2) * span**0.5, 0.04),
            impulse_length=span,
            impulse_level=_decibels(rng, 12, 45),
            impulse_spread=rng.uniform(0, 3) * (rng.random() < 0.6),
        )
    if rng.random() < 0.12:
        front = front._replace(quantum=log_uniform(rng, 0.1, 2) * (front.band_width or 1) ** 0.5)
    return front._replace(image=_decibels(rng, -45, -20) * (iq and rng.random() < 0.2))


def _in_band(emitter: Emitter, front: FrontEnd, iq: bool) -> Emitter:
    """Moves an emitter of the positive frequencies to the same place in the filter's band."""
    if front.band_centre:
        low, scale = front.band_centre - 0.45 * front.band_width, 1.8 * front.band_width
    else:
        scale = 0.92 * front.band_width if front.band_width else 1.0
        low, scale = (-scale / 2, 2 * scale) if iq else (0.0, scale)
    return emitter._replace(frequency=low + scale * emitter.frequency, rate=scale * emitter.rate)


def _received(scene: Scene, front: FrontEnd, iq: bool) -> Scene:
    # The SNR is to stay about what was drawn, over the noise as a whole.
    stepped = (min(front.step_end, scene.length) - max(front.step_start, 0)) / scene.length
    louder_db = 10 * math.log10(1 + stepped * (front.step_gain**2 - 1))
    emitters = tuple(_in_band(emitter, front, iq) for emitter in scene.emitters)
    return scene._replace(emitters=emitters, front_end=front, snr_db=scene.snr_db + louder_db)


def _length(rng: random.Random, samples: int) -> int:
    return round(rng.choices((1, rng.uniform(0.3, 1), log_uniform(rng, 0.03, 0.3)), (6, 3, 1))[0] * samples)


def _placed(emitter: Emitter, rng: random.Random) -> Emitter:
    return emitter._replace(phase=rng.random(), clock_offset=rng.random(), key=rng.getrandbits(31))


def _burst(emitter: Emitter, rng: random.Random, samples: int, length: float) -> Emitter:
    """Sent once, perhaps over an end of the example, or again and again."""
    length = max(round(length), 8)
    if rng.random() < 0.25 and length < samples / 3:
        period = round(log_uniform(rng, 1.2 * length, samples))
        return emitter._replace(gate_period=period, gate_start=rng.randrange(period), gate_length=length)
    least = min(length, samples) // 4
    return emitter._replace(gate_start=rng.randint(least - length, samples - least), gate_length=length)


def _device(rng: random.Random, samples: int) -> Emitter:
    """A packet from a cheap transmitter, whose carrier wanders."""
    (kind,) = rng.choices(("keyed", "fsk", "pulses", "other"), (38, 44, 6, 12))
    if kind == "keyed":
        emitter = Emitter(
            message=rng.choice(("keyed", "keyed", "keyed_incoherently")),
            pulse="rectangular",
            symbol_length=log_uniform(rng, 8, 1500),
            duty=rng.uniform(0.12, 0.7),
            bias=0,
            depth=1,
        )
    elif kind == "fsk":
        symbol = log_uniform(rng, 4, 400)
        emitter = MODULATIONS[rng.choice(("2FSK", "2FSK", "2FSK", "GFSK", "GFSK", "4FSK"))]._replace(
            symbol_length=symbol, deviation=log_uniform(rng, 0.25, min(max(0.15 * symbol, 0.5), 12))
        )
    elif kind == "pulses":
        emitter = Emitter(
            message="keyed", pulse="rectangular", symbol_length=rng.uniform(1, 3), duty=0.5, bias=0, depth=1
        )
    else:
        emitter = varied.modulated(rng)
    emitter = _placed(emitter, rng)._replace(
        frequency=rng.uniform(0.02, 0.48) if rng.random() < 0.7 else rng.gauss(0.25, 0.01),
        preamble=rng.choice((0, 16, 32, 64)),
        wander=log_uniform(rng, 0.02, 3) * (rng.random() < 0.7),
        wander_length=log_uniform(rng, 8_000, 200_000),
    )
    symbols = rng.uniform(110, 260) if kind == "pulses" else log_uniform(rng, 40, 1500)
    return _burst(emitter, rng, samples, symbols * emitter.symbol_length)


def _on_share(emitter: Emitter, samples: int) -> float:
    if emitter.gate_period < samples:
        return emitter.gate_length / emitter.gate_period
    return (min(emitter.gate_start + emitter.gate_length, samples) - max(emitter.gate_start, 0)) / samples


def _devices(rng: random.Random, samples: int, iq: bool) -> Scene:
    length = _length(rng, samples)
    emitters = [_device(rng, length)]
    if rng.random() < 0.2:
        emitters.append(_device(rng, length)._replace(amplitude=_decibels(rng, -25, 0)))
    if rng.random() < 0.4:  # A spur, or the offset at an IQ receiver's centre.
        frequency = rng.choice((0.25, rng.uniform(0, 0.5)))
        emitters.append(Emitter(amplitude=_decibels(rng, -40, -10), frequency=frequency, phase=rng.random()))
    first = emitters[0]
    # What a decoder needs is energy in each symbol. The scene's SNR is over the whole example.
    symbol_snr_db = rng.uniform(8, 26) if rng.random() < 0.75 else rng.uniform(26, 55)
    snr_db = symbol_snr_db + 10 * math.log10(_on_share(first, length) * first.duty / first.symbol_length)
    front = _front_end(rng, iq, length, 0.45)
    if symbol_snr_db - 10 * math.log10(first.symbol_length) > 18 and rng.random() < 0.3:
        front = front._replace(clip=rng.uniform(0.5, 1))
    noise = Noise() if rng.random() < 0.8 else varied.noise(rng)
    return _received(Scene("devices", 1.0, tuple(emitters), noise, snr_db, length), front, iq)


def _varied(rng: random.Random, samples: int, iq: bool) -> Scene:
    scene = varied.varied_scene(rng, samples)
    return _received(
        scene, FrontEnd() if rng.random() < 0.45 else _front_end(rng, iq, scene.length, 0.55), iq
    )


def _wide(rng: random.Random, samples: int, iq: bool) -> Scene:
    """A transmission over much of the band."""
    length = _length(rng, samples)
    snr_db = rng.choices((rng.uniform(0, 30), rng.uniform(30, 60), _NO_NOISE_DB), (6, 2, 2))[0]
    if rng.random() < 0.4:  # Gaussian, as many carriers or a spread spectrum are.
        share = rng.uniform(0.15, 0.92)
        width, middle = (share, 0.0) if iq or rng.random() < 0.25 else (share / 2, 0.25)
        front = FrontEnd(
            band_width=width,
            band_centre=middle
            + rng.uniform(-1, 1) * (1 - share) / 4 * ((iq or middle) and rng.random() < 0.5),
            band_edge=log_uniform(rng, 1e-5, 1e-3 if share > 0.6 and snr_db > 30 else 2e-2),
            floor=10 ** (-snr_db / 20) * share**0.5,
            band_is_signal=True,
        )
        return Scene("wide", 1.0, (Emitter(),), Noise(), _NO_SIGNAL_DB, length, front_end=front)
    emitter = _placed(rng.choice((varied.modulated(rng), MODULATIONS["OFDM"])), rng)
    symbol = log_uniform(rng, 1.2, 5) * (1 if iq else 2)
    frequency = (0 if iq else rng.choice((0, 0.25, 0.25))) + rng.gauss(0, 0.02) * (rng.random() < 0.5)
    emitter = emitter._replace(
        symbol_length=symbol, frequency=frequency, deviation=min(emitter.deviation, 0.5)
    )
    if rng.random() < 0.15:  # A chirp spread spectrum.
        period, span = round(log_uniform(rng, 128, 8192)), rng.uniform(0.3, 1) * (1 if iq else 0.5)
        emitter = Emitter(frequency=frequency - span / 2, rate=span / period, sweep_period=period)
    if rng.random() < 0.35:
        emitter = _burst(emitter, rng, length, log_uniform(rng, 300, length))
        snr_db += 10 * math.log10(_on_share(emitter, length)) + 3
    front = _filter(rng, iq, rng.uniform(0.8, 0.99)) if rng.random() < 0.3 else FrontEnd()
    return Scene("wide", 1.0, (emitter,), Noise(), snr_db, length, front_end=front)


def _programme(rng: random.Random, samples: int) -> Emitter:
    """A baseband waveform that is rich in harmonics, or has steps, as sound and instruments' signals do."""
    if rng.random() < 0.3:
        pulse = rng.choice(("rectangular", "ramp", "interpolating"))
        emitter = Emitter(
            alphabet="64qam", pulse=pulse, symbol_length=log_uniform(rng, 3, 300), bias=0, depth=1
        )
    else:
        frequency, length = log_uniform(rng, 3e-4, 0.04), log_uniform(rng, 100, 8000)
        emitter = Emitter(
            wave=rng.choice(("square", "triangle")),
            frequency=frequency,
            message="noise",
            pulse="interpolating",
            symbol_length=length,
            deviation=frequency * length * log_uniform(rng, 0.003, 0.5),
            depth=rng.uniform(0, 0.7),
        )
    emitter = _placed(emitter, rng)._replace(amplitude=_decibels(rng, -20, 0))
    return _burst(emitter, rng, samples, rng.uniform(0.1, 1) * samples) if rng.random() < 0.3 else emitter


def _clean(rng: random.Random, samples: int, iq: bool) -> Scene:
    scene = rng.choice((_varied, _devices))(rng, samples, iq)
    if rng.random() < 0.6:
        scene = scene._replace(
            emitters=tuple(_programme(rng, scene.length) for _ in range(rng.randint(1, 3)))
        )
    front = _filter(rng, iq, rng.uniform(0.5, 0.99)) if rng.random() < 0.5 else FrontEnd()
    snr_db = rng.choice((_NO_NOISE_DB, rng.uniform(35, 90)))
    return scene._replace(name="clean", noise=Noise(), snr_db=snr_db, front_end=front)


def _noise_alone(rng: random.Random, samples: int, iq: bool) -> Scene:
    length = _length(rng, samples)
    front = _front_end(rng, iq, length, 0.6)
    # Under a narrow filter it could as well be a transmission, and in audio it could hide a packet.
    doubtful = front.band_width and (not iq or front.band_width < 0.7)
    front = front._replace(untouched=doubtful or (front.step_gain > 1 and not iq))
    return Scene("noise", 1.0, (Emitter(),), Noise(), _NO_SIGNAL_DB, length, front_end=front)


def _demodulated(rng: random.Random, samples: int, iq: bool) -> Scene:
    """An FM receiver's audio: loud hiss, which falls away while a carrier brings data or tones."""
    length = _length(rng, samples)
    if rng.random() < 0.7:
        pulse = rng.choice(("rrc", "rrc_0.8", "gaussian_0.5", "ramp", "rectangular"))
        alphabet = rng.choice(("2psk", "2psk", "4pam"))
        packet = Emitter(alphabet=alphabet, pulse=pulse, symbol_length=log_uniform(rng, 2.3, 40), depth=1)
        packet = _placed(packet, rng)._replace(phase=0, bias=rng.gauss(0, 0.3))
    else:
        packet = _placed(MODULATIONS[rng.choice(("2FSK", "MSK", "BPSK"))], rng)
        symbol = log_uniform(rng, 8, 80)
        packet = packet._replace(symbol_length=symbol, frequency=rng.uniform(1, 2) / symbol)
    packet = _burst(packet, rng, length, log_uniform(rng, 1200, 1.5 * length))
    packet = packet._replace(gate_period=Emitter().gate_period, preamble=rng.choice((0, 64, 400)))
    packet = packet._replace(gate_start=min(packet.gate_start, length - 300))
    hum = Emitter(
        amplitude=_decibels(rng, -35, -8) * (rng.random() < 0.3), frequency=log_uniform(rng, 1e-3, 0.4)
    )
    front = _filter(rng, iq, rng.uniform(0.15, 0.99)) if rng.random() < 0.7 else FrontEnd()
    front = front._replace(
        step_start=packet.gate_start,
        step_end=packet.gate_start + packet.gate_length,
        step_gain=_decibels(rng, -35, -6),
        step_tilt=rng.choice((0, 1, 1, rng.random())),
        floor=_decibels(rng, -32, -4) * (front.band_width or 1) ** 0.5 * (rng.random() < 0.75),
        # With no hiss in sight, a packet is a signal like any other.
        untouched=_on_share(packet, length) < 0.95,
    )
    hiss = Noise(white=log_uniform(rng, 1e-3, 1), slope=rng.uniform(0, 4), knee=log_uniform(rng, 0.05, 1))
    snr_db = rng.uniform(-14, 1) + 10 * math.log10(_on_share(packet, length))
    return Scene("demodulated", 1.0, (packet, hum), hiss, snr_db, length, front_end=front)


def _crowd(rng: random.Random, samples: int, iq: bool) -> Scene:
    """Many stations at every level. In a receiver's audio the weakest are made for decoders that hear more
    than any denoiser, so it is left alone."""
    length = _length(rng, samples)
    if iq:
        emitter = varied.modulated(rng)._replace(symbol_length=log_uniform(rng, 60, 2000))
    else:
        emitter = MODULATIONS[rng.choice(("8FSK", "8FSK", "4FSK", "BPSK"))]
        emitter = emitter._replace(symbol_length=log_uniform(rng, 400, 8000))
    span = rng.uniform(0.05, 0.4)
    emitter = _placed(emitter, rng)._replace(
        frequency=rng.uniform(0.01, 0.05), copies=rng.randint(7, 30), span=span
    )
    front = FrontEnd()
    if not iq and rng.random() < 0.5:
        front = _filter(rng, iq, min(2 * span + 0.12, 0.95))._replace(floor=_decibels(rng, -50, 5))
    snr_db = rng.uniform(-7, 20)
    return Scene(
        "crowd", 1.0, (emitter,), Noise(), snr_db, length, front_end=front._replace(untouched=not iq)
    )


# Each kind of scene, and its share of real examples and of IQ examples.
_KINDS = {
    _varied: (62, 42),
    _devices: (5, 36),
    _wide: (9, 11),
    _clean: (5, 3),
    _noise_alone: (4, 6),
    _demodulated: (10, 0),
    _crowd: (5, 2),
}


def received_scene(rng: random.Random, samples: int, iq: bool) -> Scene:
    (kind,) = rng.choices(list(_KINDS), [shares[iq] for shares in _KINDS.values()])
    return kind(rng, samples, iq)
