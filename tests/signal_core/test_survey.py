"""The survey, given what a perfect denoiser would give it."""

import numpy as np
import pytest
from scipy import signal

from signal_core.survey.finding import Finding
from signal_core.survey.surveyor import Surveyor

SIZE = 300_000


def placed(part, start):
    return np.pad(part, (start, SIZE - start - len(part)))


def sweep(first, last, size):
    return signal.chirp(np.arange(size), first, size, last, complex=True)


def survey(clean, noise=3.0, block=50_001):
    rng = np.random.default_rng(0)
    removed = noise * (
        rng.normal(size=len(clean)) + 1j * np.iscomplexobj(clean) * rng.normal(size=len(clean))
    )
    removed = removed if np.iscomplexobj(clean) else removed.real
    surveyor = Surveyor()
    for start in range(0, len(clean), block):
        left = 0.002 * removed[start : start + block, None]
        surveyor.push(clean[start : start + block, None] + left, removed[start : start + block, None] - left)
    surveyor.end()
    return surveyor.findings


@pytest.mark.parametrize("seed", range(8))
def test_a_chirp_is_found_once_with_its_extent_and_rate(seed):
    rng = np.random.default_rng(seed)
    size = int(np.exp(rng.uniform(np.log(3000), np.log(SIZE - 1))))
    start, (first, last) = (
        int(rng.integers(SIZE - size)),
        rng.permutation([rng.uniform(0.02, 0.2), rng.uniform(0.25, 0.45)]),
    )
    clean = placed(sweep(first, last, size), start)
    (found,) = survey(clean.real if seed % 2 else clean, noise=1.0)
    assert found.kind == "chirp"
    np.testing.assert_allclose([found.start, found.stop], [start, start + size], atol=300)
    assert found.rate == pytest.approx((last - first) / size, rel=0.01)


def test_a_chirp_that_crosses_a_tone_and_a_keyed_packet_are_three_things():
    keyed = np.repeat(np.arange(61) % 3 < 1, 500) * sweep(0.4, 0.4, 30_500)
    clean = sweep(-0.3, 0.2, SIZE) + 0.7 * sweep(-0.1, -0.1, SIZE) + 2 * placed(keyed, 50_000)
    burst, chirp, tone = sorted(survey(clean))
    assert (burst.kind, chirp.kind, tone.kind) == ("burst", "chirp", "tone")
    assert tone.band == pytest.approx([-0.1, -0.1], abs=1e-5) and tone.stop - tone.start > SIZE - 300
    assert chirp.band == pytest.approx([-0.3, 0.2], abs=1e-3)
    assert burst.band[0] < 0.4 < burst.band[1] < 0.45
    np.testing.assert_allclose([burst.start, burst.stop], [50_000, 80_500], atol=400)


@pytest.mark.parametrize("clean", [np.zeros(SIZE), np.zeros(5, complex)])
def test_noise_and_silence_hold_nothing(clean):
    assert survey(clean) == survey(clean, noise=0) == []
    assert survey(np.random.default_rng(1).normal(size=len(clean)), noise=0) == []


def test_the_order_is_that_at_which_the_fractional_transform_peaks():
    size, time = 512, np.arange(512) - 256
    orders = np.linspace(0.6, 1.4, 801)
    kernels = np.exp(1j * np.pi / np.tan(orders[:, None] * np.pi / 2) * time**2 / size)
    peaks = np.abs(np.fft.fft(sweep(0.1, 0.4, size) * kernels, 4 * size)).max(axis=1)
    assert Finding("chirp", 0, size, 0.1, 0.4).order == pytest.approx(orders[peaks.argmax()], abs=2e-3)
