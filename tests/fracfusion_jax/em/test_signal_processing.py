"""The parts of `em` that have no weights."""

import jax
import numpy as np
import pytest

from fracfusion_jax.em import transforms
from fracfusion_jax.em.order_search import search


def test_real_signals_become_complex_and_come_back():
    real = np.random.default_rng(0).normal(size=(2, 1024)).astype(np.float32) + 3
    np.testing.assert_allclose(
        jax.jit(lambda x: transforms.to_real(transforms.to_complex(x)))(real), real, atol=1e-5
    )


@pytest.mark.parametrize("frame", [64, 1024])
def test_frames_come_back(frame):
    signal = np.random.default_rng(0).normal(size=(2, 1024)).astype(np.float32)
    there_and_back = jax.jit(lambda x: transforms.from_frames(transforms.to_frames(x, frame)))
    np.testing.assert_allclose(there_and_back(signal), signal, atol=1e-5)


def test_the_search_reaches_the_cramer_rao_bound_and_calls_a_tone_a_tone():
    rng, size, snr = np.random.default_rng(0), 2**14, 10**-1.2
    time = np.arange(size)
    rates = np.concatenate([np.zeros(8), rng.uniform(-0.95, 0.95, 40) / size])
    sweeps = np.exp(2j * np.pi * (rng.random((48, 1)) * time + rates[:, None] * time**2 / 2))
    noise = (rng.normal(size=sweeps.shape) + 1j * rng.normal(size=sweeps.shape)) / np.sqrt(2 * snr)
    found = np.asarray(jax.jit(search)((sweeps + noise).astype(np.complex64))[0])
    assert not found[:8].any()
    bound = np.sqrt(90 / (np.pi**2 * snr * size**5))
    assert np.sqrt(np.mean((found - rates)[8:] ** 2)) < 1.3 * bound
