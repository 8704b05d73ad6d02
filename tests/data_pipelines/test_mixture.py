import dataclasses

import jax
import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from data_pipelines import made_noise
from data_pipelines.augmentation import SPEEDS
from data_pipelines.mixture import make_source
from data_pipelines.randomness import uniforms
from signal_core.errors import InputError

TONE_HZ = 1000


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Its speech is one tone, so that what was done to it can be read back."""
    root = tmp_path_factory.mktemp("corpus")
    sounds = {
        "speech": np.sin(2 * np.pi * TONE_HZ * np.arange(64000) / 16000),
        "noise": np.random.default_rng(0).uniform(-1, 1, 64000),
    }
    for name, sound in sounds.items():
        (root / "train" / name).mkdir(parents=True)
        soundfile.write(root / "train" / name / "a.wav", 0.5 * sound, 16000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRACFUSION_CACHE_DIR", str(root / "cache"))
        return make_source("train", 16000, str(root), seconds=0.5, snr_db=(5.0, 5.0))


@pytest.fixture(scope="module")
def augmented(source):
    return jax.device_get(jax.jit(source.render)(source.draw(0, np.arange(400))))


def test_uniforms_are_uniform_and_independent():
    values = uniforms(3, np.arange(4000), 4)
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.01
    others = [values[:-1].T, values[1:].T, uniforms(4, np.arange(3999), 4).T]
    assert np.abs(np.corrcoef(np.vstack(others)) - np.eye(12)).max() < 0.06


def test_the_snr_is_the_one_asked_for(source):
    plain = dataclasses.replace(source, made=None, extremes=False)
    noisy, clean = jax.jit(plain.render)(plain.draw(0, np.arange(8)))
    np.testing.assert_allclose(
        10 * np.log10(np.sum(clean**2, 1) / np.sum((noisy - clean) ** 2, 1)), 5, atol=0.01
    )


def test_an_example_depends_on_its_seed_and_index_alone(source, augmented):
    noisy, clean = jax.jit(source.render)(source.draw(0, np.array([311, 7])))
    np.testing.assert_allclose(noisy, augmented.noisy[[311, 7]], atol=1e-5)
    np.testing.assert_allclose(clean, augmented.clean[[311, 7]], atol=1e-5)
    assert not np.array_equal(source.draw(1, np.array([7]))["dice"], source.draw(0, np.array([7]))["dice"])


def test_speed_moves_the_pitch_by_each_of_the_listed_ratios(augmented):
    spoken = augmented.clean[np.abs(augmented.clean).max(1) > 0]
    ratios = np.abs(np.fft.rfft(spoken * np.hanning(8000), 16000)).argmax(1) / TONE_HZ
    near = np.abs(ratios[:, None] - np.array(SPEEDS)) < 0.006
    assert near.any(1).mean() > 0.9 and near.any(0).all()


def test_the_stream_holds_each_kind_of_example(augmented):
    noisy, clean = augmented
    assert np.isfinite(noisy).all()
    noise_power, speech_power = np.mean((noisy - clean) ** 2, 1), np.mean(clean**2, 1)
    hertz, spectra = signal.welch((noisy - clean)[noise_power > 1e-12], 16000, nperseg=1024)
    total = spectra.sum(1)
    shares = {
        "clean": np.mean(noise_power < 1e-10 * speech_power),
        "only noise": np.mean(speech_power == 0),
        "paused": np.mean((clean == 0).mean(1) > 0.05),
        "rumble": np.mean(spectra[:, hertz < 120].sum(1) > 0.5 * total),
        "band-limited": np.mean(spectra[:, hertz > 7000].sum(1) < 1e-6 * total),
    }
    assert all(0.004 < share < 0.6 for share in shares.values()), shares
    assert np.ptp(10 * np.log10(speech_power[speech_power > 0])) > 18


def test_transposed_noise_moves_a_tone_by_up_to_an_octave(source):
    clips = [
        made_noise.transposed(np.random.default_rng(seed), 8000, 16000, source.speech) for seed in range(40)
    ]
    ratios = np.abs(np.fft.rfft(np.stack(clips), 16000)).argmax(1) / TONE_HZ
    assert 0.49 < ratios.min() < 0.6 and 1.7 < ratios.max() < 2.01


def test_a_target_has_no_rumble_of_its_own(source):
    drawn = source.draw(0, np.arange(400))
    drawn["speech"] = drawn["speech"] // 2 + np.int16(8000)
    clean = np.asarray(jax.jit(source.render)(drawn).clean)
    assert np.sum(clean.mean(1) ** 2) < 0.01 * np.sum(clean.var(1))


def test_hum_has_lines_at_the_mains_harmonics():
    power = np.abs(np.fft.rfft(made_noise.hum(np.random.default_rng(0), 16000, 16000))) ** 2
    assert max(power[::50].sum(), power[::60].sum()) > 0.75 * power.sum()


@pytest.mark.parametrize(
    ("root", "message"), [("", "data.root is not set"), ("nowhere", "ROOT/{train,valid}")]
)
def test_a_wrong_root_says_what_was_expected(root, message):
    with pytest.raises(InputError, match=message):
        make_source("train", 16000, root)
