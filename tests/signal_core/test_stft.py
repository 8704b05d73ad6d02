import jax
import numpy as np
import pytest
from scipy import signal

from signal_core.stft import Framing, Spectrum, istft, istft_with_rest, stft

FRAMINGS = [Framing(512, 256, 257), Framing(510, 160, 256, "hamming"), Framing(63, 20, 32, "hann")]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_matches_numpy(framing):
    waveform = np.random.default_rng(0).standard_normal(2001)
    padded = np.pad(waveform, (framing.frame // 2, 2 * framing.frame))
    frames = np.lib.stride_tricks.sliding_window_view(padded, framing.frame)[:: framing.hop]
    window = signal.get_window(framing.window.removeprefix("sqrt_"), framing.frame)
    expected = np.fft.rfft(frames * (np.sqrt(window) if framing.window == "sqrt_hann" else window))
    real, imag = jax.jit(stft, static_argnums=1)(waveform[None].astype(np.float32), framing)
    np.testing.assert_allclose(real[0] + 1j * imag[0], expected[: real.shape[1]], atol=2e-4)


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("samples", [1, 255, 1001])
def test_round_trip_at_odd_lengths(framing, samples):
    waveform = np.random.default_rng(samples).standard_normal((2, samples)).astype(np.float32)
    back = jax.jit(lambda x: istft(stft(x, framing), framing, samples))(waveform)
    np.testing.assert_allclose(back, waveform, atol=2e-5)


def test_the_papers_segment_has_320_frames():
    assert FRAMINGS[1].frame_count(51040) == 320


@pytest.mark.parametrize("rate", [8000, 48000])
def test_one_sound_has_one_spectrum_at_every_rate(rate):
    def spectrum(at):
        tone = np.sin(2 * np.pi * 1010 * np.arange(at // 2) / at, dtype=np.float32)
        return np.array(stft(tone[None], Framing(512, 256, 256).at_rate(at, 16000)))[:, 0, 2:-2]

    np.testing.assert_allclose(spectrum(rate), spectrum(16000), atol=0.1)


def test_the_band_above_follows_the_gain():
    framing = Framing(512, 256, 256).at_rate(44100, 16000)
    waveform = np.random.default_rng(0).standard_normal((1, 9000)).astype(np.float32)
    noisy = stft(waveform, framing)
    output = istft_with_rest(Spectrum(0.25 * noisy.real, 0.25 * noisy.imag), noisy, waveform, framing)
    np.testing.assert_allclose(output, 0.25 * waveform, atol=1e-5)
