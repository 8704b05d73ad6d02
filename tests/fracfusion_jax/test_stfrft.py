import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal

from fracfusion_jax.stfrft import FractionalTransform, STFrFT
from signal_core.errors import InputError
from signal_core.stft import Framing

PAPER = Framing(510, 160, 256, "hamming")
FAST = Framing(512, 256, 256)


def run(module, *inputs):
    real, imag = jax.jit(lambda *x: module.init_with_output(jax.random.key(0), *x)[0])(*inputs)
    return np.asarray(real) + 1j * np.asarray(imag)


def algorithm_1(x, order, size=510, hop=160):
    padded = np.pad(x, hop)
    frames = np.array([padded[i : i + size] for i in range(0, len(padded) - size + 1, hop)])
    theta = order * np.pi / 2
    chirp = np.exp(-1j * np.pi * np.tan(theta / 2) * np.arange(size) ** 2 / size)
    spectrum = (
        np.fft.fft(frames * signal.get_window("hamming", size) * chirp) * chirp / np.sqrt(np.sin(theta))
    )
    return spectrum[:, : size // 2 + 1]


def sweep(order):
    """One frame of the linear chirp, about bin 128, that `order` matches."""
    n = np.arange(512) - 256
    return np.cos(2 * np.pi * 0.25 * n - np.pi * n**2 / (512 * np.tan(order * np.pi / 2))).astype(np.float32)


@pytest.mark.parametrize("order", [0.1, 0.5, 0.97])
def test_paper_kernel_is_algorithm_1(order):
    x = np.random.default_rng(0).standard_normal(2003)
    actual = run(STFrFT(PAPER, "paper", order), x[None].astype(np.float32))[0]
    expected = algorithm_1(x, order)
    assert np.linalg.norm(actual - expected) < 5e-4 * np.linalg.norm(expected)


def test_the_papers_kernel_is_not_the_stft_at_order_1():
    frames = np.random.default_rng(1).standard_normal((1, 30, 510)).astype(np.float32)
    actual = run(FractionalTransform(PAPER, "paper", 0.99999), frames)
    stft = np.fft.rfft(frames * signal.get_window("hamming", 510))
    assert np.linalg.norm(actual - stft) == pytest.approx(2**0.5 * np.linalg.norm(stft), rel=0.05)


def test_centred_kernel_is_the_stft_at_order_1():
    frames = np.random.default_rng(1).standard_normal((1, 3, 510)).astype(np.float32)
    expected = np.fft.rfft(frames * signal.get_window("hamming", 510))
    np.testing.assert_allclose(run(FractionalTransform(PAPER, "centred", 1.0), frames), expected, atol=1e-4)


@pytest.mark.parametrize("order", [0.85, 1.15])
def test_centred_kernel_collapses_a_matched_chirp(order):
    def share_in_peak(at):
        power = np.abs(run(FractionalTransform(FAST, "centred", at), sweep(order)[None, None])[0, 0]) ** 2
        return power[127:130].sum() / power.sum()

    assert share_in_peak(order) > 0.97
    assert max(share_in_peak(1.0), share_in_peak(2 - order)) < 0.1


def test_the_order_is_chosen_from_the_input():
    frames = np.stack([sweep(0.9), sweep(1.1), sweep(1.1)])[None]
    falling, rising = (run(FractionalTransform(FAST, "centred", order), frames) for order in (0.9, 1.1))

    def chosen(choice):
        return run(FractionalTransform(FAST, order_choice=choice, order_bank=(0.9, 1.0, 1.1)), frames)

    np.testing.assert_allclose(
        chosen("per_frame"), np.concatenate([falling[:, :1], rising[:, 1:]], 1), atol=0.02
    )
    np.testing.assert_allclose(chosen("per_segment"), rising, atol=0.02)


@pytest.mark.parametrize(("kernel", "order"), [("paper", 0.4), ("centred", 0.95)])
def test_order_gradient_matches_finite_differences(kernel, order):
    rng = np.random.default_rng(2)
    frames, weights = rng.standard_normal((1, 4, 32)), rng.standard_normal((1, 4, 17))
    module = FractionalTransform(Framing(32, 16, 17), kernel, order)
    with jax.enable_x64():
        raw = jnp.float64(module.init(jax.random.key(0), frames)["params"]["raw_order"])

        @jax.jit
        def value(raw):
            return jnp.sum(weights * module.apply({"params": {"raw_order": raw}}, frames).power)

        slope = (value(raw + 1e-6) - value(raw - 1e-6)) / 2e-6
        assert abs(slope) > 1e-2
        np.testing.assert_allclose(jax.grad(value)(raw), slope, rtol=1e-5)


def complex_noise(samples):
    return np.random.default_rng(0).standard_normal((2, samples, 2), np.float32).view(np.complex64)[..., 0]


@pytest.mark.parametrize("bins", [32, 64])
def test_complex_input_has_its_own_spectrum(bins):
    signal, module = complex_noise(400), STFrFT(Framing(64, 16, bins, "hamming"), "centred", 0.9)
    spectrum, _ = module.init_with_output(jax.random.key(0), signal)
    time = np.arange(64)
    chirp = np.exp(1j * np.pi / np.tan(0.9 * np.pi / 2) * (time - 32) ** 2 / 64)
    expected = np.fft.fft(signal[:, 16:80] * chirp * np.hamming(65)[:-1])[:, :bins]
    np.testing.assert_allclose(spectrum.power[:, 2], np.abs(expected) ** 2, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("kernel", "order"), [("paper", 0.5), ("centred", 0.9), ("centred", 1.3)])
@pytest.mark.parametrize("framing", [Framing(510, 160, 510, "hamming"), Framing(64, 32, 64)])
@pytest.mark.parametrize("signal", [complex_noise(2003), complex_noise(1600).real], ids=["complex", "real"])
def test_the_inverse_gives_the_waveform_back(kernel, order, framing, signal):
    def there_and_back(module, waveform):
        return module.inverse(module(waveform), waveform.shape[1])

    module = STFrFT(framing, kernel, order)
    result, _ = module.init_with_output(jax.random.key(0), signal, method=there_and_back)
    np.testing.assert_allclose(result, signal, atol=2e-4)


def test_half_a_spectrum_has_no_inverse():
    module = STFrFT(Framing(64, 32, 32))
    spectrum, variables = module.init_with_output(jax.random.key(0), np.ones((1, 99), np.float32))
    with pytest.raises(InputError, match="all 64 bins"):
        module.apply(variables, spectrum, 99, method="inverse")


@pytest.mark.parametrize("setting", [{"kernel": "Paper"}, {"order_choice": "learnt"}])
def test_a_misspelt_choice_is_an_error(setting):
    with pytest.raises(InputError, match="must be one of"):
        STFrFT(Framing(64, 32, 32), **setting)
