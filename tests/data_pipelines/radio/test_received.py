import jax
import numpy as np
import pytest
from scipy import signal, stats

from data_pipelines.radio.front_end import FrontEnd, receive
from data_pipelines.sources import build_sources

SIZE = 2**14
TONE = np.exp(2j * np.pi * 0.125 * np.arange(SIZE)).astype(np.complex64)
NOISE = (np.random.default_rng(0).normal(size=2 * SIZE) / 2**0.5).astype(np.float32).view(np.complex64)
_receive = jax.jit(receive)


def received(**settings):
    return map(np.asarray, _receive(TONE, NOISE, FrontEnd(**settings).encode(), jax.random.key(0)))


def test_the_defaults_change_nothing():
    noisy, clean = received()
    np.testing.assert_array_equal([noisy, clean], [TONE + NOISE, TONE])


def test_the_filter_is_a_butterworths_on_signal_and_noise_alike():
    noisy, clean = received(band_width=0.2, band_order=4)
    frequency = np.fft.fftfreq(SIZE)
    expected = np.abs(signal.freqs(*signal.butter(4, 0.1, analog=True), np.abs(frequency))[1])
    np.testing.assert_allclose(np.abs(np.fft.fft(noisy - clean) / np.fft.fft(NOISE)), expected, atol=2e-3)
    assert np.abs(clean).mean() == pytest.approx(expected[SIZE // 8], rel=1e-3)


def test_steps_and_impulses_are_noise_and_clipping_is_not():
    noisy, clean = received(step_start=4000, step_end=8000, step_gain=10)
    assert np.std((noisy - clean)[4000:8000]) == pytest.approx(10 * np.std((noisy - clean)[8000:]), rel=0.05)
    noisy, clean = received(impulse_share=0.01, impulse_level=100)
    assert np.mean(np.abs(noisy - clean) > 50) == pytest.approx(0.01, rel=0.3)
    noisy, clean = received(clip=0.5, quantum=0.25)
    assert set(noisy.real) == {-0.5, -0.25, 0, 0.25, 0.5} and clean.real.max() == pytest.approx(0.5)


def test_the_mix_holds_every_kind_as_real_and_as_iq_and_doubtful_ones_are_their_own_targets():
    data = {
        "kind": "radio",
        "dataset": "received",
        "samples": 4096,
        "real_and_iq": True,
        "sample_rates": (1,),
    }
    rows = np.arange(300)
    for source, kinds in zip(build_sources(data, "train"), (7, 6), strict=True):
        scenes, (noisy, clean) = (
            source.scenes(0, rows),
            jax.device_get(jax.jit(source.render)(source.draw(0, rows))),
        )
        assert len({scene.name for scene in scenes}) == kinds and np.iscomplexobj(noisy) == (kinds == 6)
        assert np.isfinite(noisy).all() and noisy.any(axis=1).all()
        untouched = np.array([bool(scene.front_end.untouched) for scene in scenes])
        assert untouched.any() and np.array_equal(noisy[untouched], clean[untouched])
        assert max(stats.kurtosis((noisy - clean)[~untouched].real + 1e-3 * NOISE.real[:4096], axis=1)) > 30
