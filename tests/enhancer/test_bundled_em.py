"""The bundled radio model: its targets, and its safety on awkward input. Compiling it is the main cost."""

import numpy as np
import pytest
import soundfile

import enhancer
from experiments.radio.classical import BLIND_FILTERS
from experiments.radio.probes import HARD_CASES, KINDS
from signal_core.metrics import snr

REAL_CASES = {name: probe for name, probe in (KINDS | HARD_CASES).items() if not probe.iq}


@pytest.fixture(scope="module")
def em():
    model = enhancer.load("em")
    return lambda waveform: model(waveform, None)


def pairs(probe, snr_db, count=4):
    rng = np.random.default_rng(2024)
    return [probe.pair(rng, snr_db) for _ in range(count)]


def score(system, probe, snr_db, count=4):
    return np.mean([snr(clean, system(noisy)) for noisy, clean in pairs(probe, snr_db, count)])


@pytest.fixture(scope="module")
def from_minus_10_db(command, tmp_path_factory):
    """Each kind's mean SNR after one run of the command on a folder."""
    root = tmp_path_factory.mktemp("kinds")
    (root / "in").mkdir()
    references = {}
    for name, probe in KINDS.items():
        noisy, references[name] = zip(*pairs(probe, -10), strict=True)
        for index, waveform in enumerate(noisy):
            np.save(root / "in" / f"{name} {index}.npy", waveform)
    result = command(root / "in", "-o", root / "out", "--model", "em")
    assert result.returncode == 0, result.stderr
    return {
        name: np.mean(
            [snr(clean, np.load(root / "out" / f"{name} {i}.npy")) for i, clean in enumerate(cleans)]
        )
        for name, cleans in references.items()
    }


@pytest.mark.parametrize("name", ["Rising chirp", "Falling chirp"])
def test_chirps_go_from_minus_10_to_25_db(from_minus_10_db, name):
    assert from_minus_10_db[name] >= 25


def test_it_leads_the_best_blind_filter_for_each_kind(from_minus_10_db):
    leads = [
        from_minus_10_db[name] - max(score(blind, KINDS[name], -10) for blind in BLIND_FILTERS.values())
        for name in ("Tone", "Square", "Triangle", "QPSK", "FM")
    ]
    assert np.mean(leads) >= 3, leads
    assert min(leads) >= -1, leads


@pytest.mark.parametrize("name", REAL_CASES)
def test_a_good_signal_is_not_made_worse(em, name):
    assert score(em, REAL_CASES[name], 20, count=2) >= 20
    assert score(em, REAL_CASES[name], 200, count=1) >= 30


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_level_makes_no_difference(em, scale):
    noisy, _ = KINDS["QPSK"].pair(np.random.default_rng(0), 0)
    assert snr(em(noisy), em(noisy * np.float32(scale)).astype(float) / scale) > 60


def test_an_offset_and_a_dropout_are_kept_and_do_not_stop_the_denoising(em):
    noisy, clean = KINDS["Tone"].pair(np.random.default_rng(0), -10)
    offset = 50 * clean.std()
    assert snr(clean, em(noisy + offset) - offset) > 25
    noisy[12_800:25_600] = clean[12_800:25_600] = 0
    result = em(noisy)
    assert not result[12_800:25_600].any()
    assert snr(clean, result) > 25


@pytest.mark.parametrize(
    "waveform", [np.zeros(100), np.ones(1), np.full(70_000, -3.0), np.eye(1, 5000, 77)[0]]
)
def test_silence_constants_and_an_impulse_come_back(em, waveform):
    np.testing.assert_allclose(em(waveform), waveform, atol=1e-3)


def test_noise_alone_is_removed(em):
    assert em(np.random.default_rng(0).normal(size=200_000)).std() < 0.05


def test_the_command_keeps_the_negative_frequencies_of_a_long_iq_file(command, tmp_path):
    time = np.arange(150_000)
    clean = 0.01 * np.exp(-2j * np.pi * (0.1 * time + 1e-6 * time**2))
    noise = np.random.default_rng(0).normal(scale=0.01 * 5**0.5, size=(len(time), 2))
    soundfile.write(tmp_path / "in.wav", np.stack([clean.real, clean.imag], 1) + noise, 2_400_000, "PCM_16")
    result = command(tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--model", "em")
    assert result.returncode == 0, result.stderr
    samples, rate = soundfile.read(tmp_path / "out.wav")
    assert rate == 2_400_000
    assert snr(clean, samples[:, 0] + 1j * samples[:, 1]) >= 25
