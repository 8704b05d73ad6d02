import jax
import numpy as np
import pytest

from fno_jax.spectral_convolution import TRANSFORMS, SpectralConvolution
from signal_core.errors import InputError

MODES = 12
WEIGHTS = np.random.default_rng(0).standard_normal((MODES, 3, 2, 5)).astype(np.float32)


def convolve(signal, transform):
    layer = SpectralConvolution(5, MODES, transform)
    return np.asarray(jax.jit(layer.apply)({"params": {"weights": WEIGHTS}}, signal.astype(np.float32)))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("size", [1, 2, 7, 22, 23, 101, 88200])
def test_it_matches_a_float64_fft(transform, size):
    signal = np.random.default_rng(size).standard_normal((2, size, 3))
    spectrum = np.fft.rfft(signal, axis=1)[:, :MODES]
    kernel = (WEIGHTS[:, :, 0] + 1j * WEIGHTS[:, :, 1]).astype(np.complex128)[: spectrum.shape[1]]
    expected = np.fft.irfft(np.einsum("bkc,kcf->bkf", spectrum, kernel), size, axis=1)
    np.testing.assert_allclose(convolve(signal, transform), expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_one_signal_at_two_rates_gives_one_output(transform):
    def sampled(size):
        return np.sin(2 * np.pi * np.outer(np.arange(size) / size, [3, 11, 40]) + [0.1, 1.0, 2.0])[None]

    coarse, fine = convolve(sampled(320), transform), convolve(sampled(882), transform)
    spectra = [np.fft.rfft(output, axis=1, norm="forward")[:, :160] for output in (coarse, fine)]
    assert np.abs(spectra[0]).max() > 0.5
    np.testing.assert_allclose(*spectra, atol=1e-5)


def test_an_unknown_transform_is_named():
    with pytest.raises(InputError, match="wavelet"):
        convolve(np.zeros((1, 8, 3)), "wavelet")
