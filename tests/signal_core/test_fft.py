import subprocess
import sys

import jax
import numpy as np
import pytest

from signal_core.fft import fft, ifft, phasor


@pytest.mark.parametrize("shape", [(65_536,), (3, 32_768), (5, 129, 256), (2, 7)])
def test_it_is_numpys_unitary_transform(shape):
    rng = np.random.default_rng(0)
    signal = (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)
    np.testing.assert_allclose(jax.jit(fft)(signal), np.fft.fft(signal, norm="ortho"), atol=1e-5)
    np.testing.assert_allclose(jax.jit(ifft)(signal), np.fft.ifft(signal, norm="ortho"), atol=1e-5)


def test_many_at_once_do_not_hang():
    """With `jnp.fft.fft` in its place, this hangs on two cores."""
    program = """
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np
from signal_core.fft import fft
signals = [np.ones(shape, np.complex64) for shape in [(128, 256), (2, 65536), (16, 2048)] * 3]
run = jax.jit(lambda signals: [fft(fft(2 * signal) + 1) for signal in signals])
list(ThreadPoolExecutor(3).map(lambda _: jax.block_until_ready(run(signals)) and None, range(60)))
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0


def test_phasor_is_the_complex_exponential():
    cycles = np.linspace(-3, 3, 10_001, dtype=np.float32)
    np.testing.assert_allclose(jax.jit(phasor)(cycles), np.exp(2j * np.pi * cycles.astype(float)), atol=1e-6)
