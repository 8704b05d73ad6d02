"""Each faster way gives what the plain one gives, and what NumPy does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage, signal

from signal_core import factored_dft, shortcuts
from signal_core.causal import Memory
from signal_core.stft import Framing, Spectrum, analyse, synthesise
from signal_core.winograd import three_taps

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("axis", "dilation", "size"), [(1, 1, 1), (1, 4, 37), (1, 16, 9), (2, 1, 8), (2, 1, 5)]
)
def test_winograds_convolution_is_scipys(axis, dilation, size):
    features, kernel = normal(2, *((size, 3) if axis == 1 else (3, size)), 4), normal(4, 3, 5)
    expected = sum(
        ndimage.correlate1d(
            features @ kernel[:, tap], np.eye(2 * dilation + 1)[tap * dilation], axis, mode="constant"
        )
        for tap in range(3)
    )
    np.testing.assert_allclose(
        jax.jit(three_taps, static_argnums=(2, 3))(features, kernel, axis, dilation), expected, atol=3e-5
    )


@pytest.mark.parametrize(
    "framing",
    [
        Framing(512, 256, 256),
        Framing(510, 160, 256, "hamming"),
        Framing(353, 176, 288, reference_frame=640),
        Framing(960, 480, 288),
    ],
)
def test_the_fft_gives_what_the_matrices_give(framing):
    frames, chirp = normal(2, 70, framing.frame), Spectrum(*jnp.asarray(normal(2, framing.frame)))

    def transforms(frames):
        turned = analyse(frames, framing, chirp)
        return analyse(frames, framing), turned, synthesise(turned, framing)

    plain = jax.jit(lambda frames: transforms(frames))(frames)
    with shortcuts.taken():
        fast = jax.jit(lambda frames: transforms(frames))(frames)
    for found, expected in zip(jax.tree.leaves(fast), jax.tree.leaves(plain), strict=True):
        np.testing.assert_allclose(found, expected, atol=3e-4)


@pytest.mark.parametrize("size", [2, 256, 512, 1408, 2 * 97])
def test_the_factored_dft_is_numpys(size):
    frames, parts, taper = normal(3, size), normal(3, size), RNG.random(size)
    spectrum = np.fft.rfft(frames * taper)[:, :-1]
    forward = jax.jit(lambda x: factored_dft.forward(x, taper))(frames)
    np.testing.assert_allclose(forward, np.hstack([spectrum.real, spectrum.imag]), atol=2e-4)
    back = jax.jit(lambda x: factored_dft.transposed(x, taper))(parts)
    assert np.vdot(back, frames) == pytest.approx(np.vdot(parts, forward), rel=1e-3)


def test_a_running_mean_is_a_one_pole_filter_with_the_gradient_of_a_plain_loop():
    values, rates, state, pull = (
        normal(20, 2, 3),
        RNG.random((20, 2, 3), np.float32),
        normal(2, 3),
        normal(20, 2, 3),
    )
    steady = Memory(None).average(jnp.asarray(values), jnp.full(values.shape, 0.1))
    np.testing.assert_allclose(steady, signal.lfilter([0.1], [1, -0.9], values, axis=0), atol=1e-6)

    def plain(mean, values, rates):
        return sum(jnp.sum((mean := mean + rates[i] * (values[i] - mean)) * pull[i]) for i in range(20))

    def ours(mean, values, rates):
        return jnp.sum(Memory(mean).average(values, rates) * pull)

    found, expected = (jax.jit(jax.grad(each, (0, 1, 2)))(state, values, rates) for each in (ours, plain))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), found, expected)
