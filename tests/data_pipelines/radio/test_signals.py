"""The modulations, against komm, SciPy and communication theory."""

import dataclasses
import functools

import jax
import komm
import numpy as np
import pytest
from scipy import signal, special

from data_pipelines.radio.alphabets import ALPHABETS
from data_pipelines.radio.emitter import Emitter, labels, symbol_count, synthesise
from data_pipelines.radio.modulations import MODULATIONS
from data_pipelines.radio.noise import Noise
from data_pipelines.radio.pulses import SPAN, root_raised_cosine
from data_pipelines.radio.receiver import receive
from data_pipelines.radio.scene import Scene
from data_pipelines.radio.source import RadioSource

RATE, SAMPLES = 48_000, 144_000
TIME = np.arange(SAMPLES)
KEYED = [name for name, emitter in MODULATIONS.items() if emitter.message == "summed_symbols"]
LINEAR = [name for name, emitter in MODULATIONS.items() if emitter.depth and emitter.pulse.startswith("rrc")]

_synthesise = jax.jit(functools.partial(synthesise, samples=SAMPLES, symbols=symbol_count(SAMPLES, 80)))


def make(emitter):
    return np.asarray(_synthesise(emitter.encode()))


def on_carrier(name):
    return MODULATIONS[name]._replace(frequency=1000 / RATE, phase=0.3, key=7)


def occupied_band(waveform):
    """The frequencies in hertz between which 99% of the power lies."""
    frequency, power = signal.periodogram(waveform.real, RATE, window=("tukey", 0.1))
    return frequency[np.searchsorted(np.cumsum(power) / power.sum(), [0.005, 0.995])]


def test_the_28_modulations_all_differ():
    waveforms = np.stack([make(on_carrier(name)).real for name in MODULATIONS])
    assert len(waveforms) == 28
    assert np.abs(np.corrcoef(waveforms) - np.eye(28)).max() < 0.98


@pytest.mark.parametrize(
    ("wave", "reference"), [("sine", np.cos), ("triangle", lambda x: -signal.sawtooth(x, 0.5))]
)
def test_a_sweep_keeps_its_phase_to_the_end(wave, reference):
    frequency, rate = 1_234_567_891 / 2**32, -1.234567e-6
    expected = reference(2 * np.pi * (frequency * TIME + rate * TIME**2 / 2 + 0.1))
    np.testing.assert_allclose(
        make(Emitter(frequency=frequency, rate=rate, phase=0.1, wave=wave)).real, expected, atol=1e-4
    )


def test_a_square_wave_is_scipys():
    expected = signal.square(2 * np.pi * (0.0371 * TIME + 0.251))
    assert np.mean(make(Emitter(frequency=0.0371, phase=0.001, wave="square")).real != expected) < 1e-3


def test_the_pulse_is_komms_root_raised_cosine():
    time = np.linspace(-6, 6, 241)
    np.testing.assert_allclose(
        root_raised_cosine(time), komm.RaisedCosinePulse(0.35).root().waveform(time), atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("8psk", komm.PSKConstellation(8)),
        ("64qam", komm.QAMConstellation(64)),
        ("32qam", komm.CrossQAMConstellation(32)),
        ("128qam", komm.CrossQAMConstellation(128)),
        ("4ask", komm.ASKConstellation(4)),
    ],
)
def test_an_alphabet_has_komms_points(name, reference):
    points = reference.matrix.ravel() / np.sqrt(reference.mean_energy())
    assert len(points) == len(ALPHABETS[name])
    assert np.abs(points[:, None] - ALPHABETS[name]).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("name", ["4psk", "16psk", "8ask", "4pam", "16qam", "256qam"])
def test_nearest_points_differ_by_one_bit(name):
    distance = np.abs(ALPHABETS[name][:, None] - ALPHABETS[name])
    first, second = np.nonzero(np.isclose(distance, distance[distance > 0].min()))
    assert (np.bitwise_count(first ^ second) == 1).all()


@pytest.mark.parametrize("name", LINEAR)
def test_a_clean_linear_signal_gives_back_its_bits(name):
    emitter = on_carrier(name)._replace(clock_offset=2.37)
    reception = receive(make(emitter).real, emitter)
    assert reception.bits > 500
    assert len(set(reception.sent)) > 0.8 * len(reception.alphabet)
    assert reception.bit_errors == 0
    assert reception.evm < (0.03 if name == "OFDM" else 0.01)  # Its narrower pulse is cut off sooner.


@pytest.mark.parametrize("name", KEYED)
def test_a_clean_keyed_signal_gives_back_its_bits_to_a_discriminator(name):
    emitter = on_carrier(name)
    length, levels = round(emitter.symbol_length), ALPHABETS[emitter.alphabet].real
    phase = np.unwrap(np.angle(signal.hilbert(make(emitter).real))) / (2 * np.pi) - emitter.frequency * TIME
    steps = np.diff(phase[::length]) / emitter.deviation
    decided = np.argmin(np.abs(steps[:, None] - levels), axis=1)
    sent = labels(emitter.key, len(levels), len(steps) + SPAN // 2)[SPAN // 2 :]
    np.testing.assert_array_equal(decided[1:-1], sent[1:-1])


@pytest.mark.parametrize(("name", "bits"), [("BPSK", 1), ("QPSK", 2)])
@pytest.mark.parametrize("eb_n0_db", [0, 5])
def test_error_rates_in_white_noise_match_theory(name, bits, eb_n0_db):
    emitter = MODULATIONS[name]._replace(frequency=0.25, symbol_length=4, key=3)
    snr_db = eb_n0_db + 10 * np.log10(2 * bits / emitter.symbol_length)
    noisy = _render_link(emitter, snr_db)
    reception = receive(noisy, emitter)
    expected = komm.gaussian_q(np.sqrt(2 * 10 ** (eb_n0_db / 10))) * reception.bits
    assert abs(reception.bit_errors - expected) < 3.5 * np.sqrt(expected)


_LINK = RadioSource(None, 2**18, shortest_symbol=4)
_render = jax.jit(_LINK.render)


def _render_link(emitter, snr_db):
    source = dataclasses.replace(_LINK, compose=lambda _: Scene("", 1, (emitter,), Noise(), snr_db, 2**18))
    return np.asarray(_render(source.draw(0, np.arange(1))).noisy[0])


# 99% bandwidths in symbol rates: 1.17 for a roll-off of 0.35, 1.2 for MSK, 0.91 for GMSK at BT = 0.3.
# FM follows Carson's rule, and OFDM spans 53 subcarriers of 600 / 64 Hz.
@pytest.mark.parametrize(
    ("name", "hertz"),
    [("QPSK", 234), ("256QAM", 234), ("MSK", 240), ("GMSK", 182), ("FM", 500), ("OFDM", 497)],
)
def test_bandwidth_around_the_carrier(name, hertz):
    low, high = occupied_band(make(on_carrier(name)))
    assert high - low == pytest.approx(hertz, rel=0.08)
    assert (high + low) / 2 == pytest.approx(1000, abs=10)


@pytest.mark.parametrize(
    ("name", "band"), [("USB", (1020, 1100)), ("LSB", (900, 980)), ("DSB-SC", (900, 1100))]
)
def test_sidebands(name, band):
    np.testing.assert_allclose(occupied_band(make(on_carrier(name))), band, atol=8)


def test_fm_lines_are_bessel_functions():
    lines = np.abs(np.fft.fft(make(on_carrier("FM"))))[3000:3900:150] / SAMPLES
    np.testing.assert_allclose(lines, np.abs(special.jv(range(6), 4)), atol=2e-3)
