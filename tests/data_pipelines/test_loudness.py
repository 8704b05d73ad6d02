import jax
import numpy as np
import pyloudnorm
import pytest

from data_pipelines.loudness import loudness_power


def lkfs(waveform, rate):
    power = jax.jit(loudness_power, static_argnums=1)(np.atleast_2d(waveform).astype(np.float32), rate)
    return 10 * np.log10(power)


@pytest.mark.parametrize(("rate", "seconds"), [(16000, 2), (48000, 2), (16000, 0.25)])
def test_a_full_scale_997_hz_sine_reads_what_the_standard_says(rate, seconds):
    sine = np.sin(2 * np.pi * 997 * np.arange(int(rate * seconds)) / rate)
    assert lkfs(sine, rate)[0] == pytest.approx(-3.01, abs=0.02)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_it_agrees_with_pyloudnorm_through_both_gates(rate):
    generator = np.random.default_rng(0)
    levels = np.array([[1, 1, 1, 1], [1, 0.03, 0.03, 1], [0, 0, 1, 0.5]]) * 0.1
    rows = generator.standard_normal((3, 4 * rate)) * np.repeat(levels, rate, axis=1)
    rows[0] += 0.5 * np.sin(2 * np.pi * 30 * np.arange(4 * rate) / rate)
    expected = [pyloudnorm.Meter(rate).integrated_loudness(row) for row in rows]
    np.testing.assert_allclose(lkfs(rows, rate), expected, atol=0.15)


def test_rows_under_the_gate_still_have_a_level():
    noise = np.random.default_rng(0).standard_normal(16000)
    loud, faint = lkfs(np.stack([0.1 * noise, 1e-6 * noise]), 16000)
    assert loud - faint == pytest.approx(100, abs=0.01)
