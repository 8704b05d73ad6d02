import dataclasses

import jax
import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from data_pipelines.sources import build_sources
from data_pipelines.speech import synthetic_noise
from data_pipelines.speech.mixture import MixtureSource, make_source
from data_pipelines.speech.randomness import uniforms
from data_pipelines.speech.recipe import Recipe
from signal_core.errors import InputError

TONE_HZ = 1000


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Its speech is one tone, so that what was done to it can be read back."""
    root = tmp_path_factory.mktemp("corpus")
    sounds = {
        "speech": np.sin(2 * np.pi * TONE_HZ * np.arange(64000) / 16000),
        "noise": np.random.default_rng(0).uniform(-1, 1, 64000),
    }
    for name, sound in sounds.items():
        (root / "train" / name).mkdir(parents=True)
        soundfile.write(root / "train" / name / "a.wav", 0.5 * sound, 16000)
    return str(root)


@pytest.fixture(scope="module")
def source(root):
    read_speech = {"expressive_host_share": 0, "expressive_guest_share": 0}
    return make_source("train", 16000, root, seconds=0.5, snr_db=(5.0, 5.0), augmentation=read_speech)


@pytest.fixture(scope="module")
def augmented(source):
    return jax.device_get(jax.jit(source.render)(source.draw(0, np.arange(400))))


def test_uniforms_are_uniform_and_independent():
    values = uniforms(3, np.arange(4000), 4)
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.01
    others = [values[:-1].T, values[1:].T, uniforms(4, np.arange(3999), 4).T]
    assert np.abs(np.corrcoef(np.vstack(others)) - np.eye(12)).max() < 0.06


def only(source, **shares):
    """`source` with every share at zero but those given."""
    none = {name: 0 for name in dataclasses.asdict(Recipe()) if name.endswith("_share")}
    return dataclasses.replace(source, recipe=Recipe(**none | shares))


def test_the_snr_is_the_one_asked_for(source):
    for plain in (MixtureSource(source.speech, source.noise, 16000, 8000, (5.0, 5.0)), only(source)):
        noisy, clean = jax.jit(plain.render)(plain.draw(0, np.arange(8)))
        np.testing.assert_allclose(
            10 * np.log10(np.sum(clean**2, 1) / np.sum((noisy - clean) ** 2, 1)), 5, atol=0.01
        )


def test_a_guest_is_in_the_target_at_their_own_level_and_a_bang_is_not(source):
    shares = dict.fromkeys(("guest_share", "turn_share", "clean_share", "bang_share"), 1)
    turns = only(source, **shares, turn_db=(-12.0, -12.0), bang_seconds=(0.001, 0.001), bang_db=(30.0, 30.0))
    noisy, clean = jax.device_get(jax.jit(turns.render)(turns.draw(0, np.arange(12))))
    levels = 10 * np.log10(np.mean(clean.reshape(12, 25, -1) ** 2, axis=2))
    levels -= levels.max(axis=1, keepdims=True)
    assert np.all(np.sum(np.abs(levels + 12) < 1.5, axis=1) >= 6)
    assert np.all(np.abs(noisy - clean).max(axis=1) > 10 * np.abs(clean).max(axis=1))
    assert np.mean(np.abs(noisy - clean) > 1e-6) < 0.05


def test_training_takes_a_long_example_now_and_then(root):
    data = {"kind": "mixture", "root": root, "sample_rates": (16000,), "seconds": 0.5}
    sources = build_sources(data | {"long_seconds": 2.0, "long_every": 3}, "train")
    assert [source.samples for source in sources] == [8000, 8000, 32000] and sources[0] is sources[1]


@pytest.mark.parametrize("settings", [{"guests": 0.5}, {"guest_share": 30}])
def test_a_wrong_augmentation_setting_is_named(root, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        make_source("train", 16000, root, augmentation=settings)


def test_an_example_depends_on_its_seed_and_index_alone(source, augmented):
    noisy, clean = jax.jit(source.render)(source.draw(0, np.array([311, 7])))
    np.testing.assert_allclose(noisy, augmented.noisy[[311, 7]], atol=1e-5)
    np.testing.assert_allclose(clean, augmented.clean[[311, 7]], atol=1e-5)
    assert not np.array_equal(
        source.draw(1, np.array([7]))["uniforms"], source.draw(0, np.array([7]))["uniforms"]
    )


def test_speed_moves_the_pitch_by_each_of_the_listed_ratios(augmented):
    spoken = augmented.clean[np.abs(augmented.clean).max(1) > 0]
    ratios = np.abs(np.fft.rfft(spoken * np.hanning(8000), 16000)).argmax(1) / TONE_HZ
    near = np.abs(ratios[:, None] - np.array(Recipe.speeds)) < 0.006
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
        "paused": np.mean((np.abs(clean) < 1e-6).mean(1) > 0.05),
        "rumble": np.mean(spectra[:, hertz < 120].sum(1) > 0.5 * total),
        "band-limited": np.mean(spectra[:, hertz > 7000].sum(1) < 1e-6 * total),
    }
    assert all(0.004 < share < 0.6 for share in shares.values()), shares
    assert np.ptp(10 * np.log10(speech_power[speech_power > 0])) > 18


def test_transposed_noise_moves_a_tone_by_up_to_an_octave(source):
    clips = [
        synthetic_noise.transposed(np.random.default_rng(seed), 8000, 16000, source.speech)
        for seed in range(40)
    ]
    ratios = np.abs(np.fft.rfft(np.stack(clips), 16000)).argmax(1) / TONE_HZ
    assert 0.49 < ratios.min() < 0.6 and 1.7 < ratios.max() < 2.01


def test_a_target_has_no_rumble_of_its_own(source):
    drawn = source.draw(0, np.arange(100))
    drawn["crops"] = drawn["crops"] // 2 + np.int16(8000)
    clean = np.asarray(jax.jit(source.render)(drawn).clean)
    assert np.sum(clean.mean(1) ** 2) < 0.01 * np.sum(clean.var(1))


def test_hum_has_lines_at_the_mains_harmonics():
    power = np.abs(np.fft.rfft(synthetic_noise.hum(np.random.default_rng(0), 16000, 16000))) ** 2
    assert max(power[::50].sum(), power[::60].sum()) > 0.75 * power.sum()


@pytest.mark.parametrize(
    ("root", "message"), [("", "data.root is not set"), ("nowhere", "ROOT/{train,valid}")]
)
def test_a_wrong_root_says_what_was_expected(root, message):
    with pytest.raises(InputError, match=message):
        make_source("train", 16000, root)


def test_a_narrow_talker_loses_the_top_band_and_the_noise_keeps_it(tmp_path):
    for seed, name in enumerate(("speech", "noise")):
        (tmp_path / "train" / name).mkdir(parents=True)
        white = np.random.default_rng(seed).uniform(-0.5, 0.5, 96000)
        soundfile.write(tmp_path / "train" / name / "a.wav", white, 48000)
    source = make_source("train", 48000, str(tmp_path), seconds=0.25)
    source = only(source, narrow_talker_share=1, speeds=(1.0,))
    noisy, clean = jax.jit(source.render)(source.draw(0, np.arange(8)))

    def top_over_bottom(sound):
        hertz, power = signal.welch(np.asarray(sound), 48000)
        return power[:, hertz > 22500].mean(1) / power[:, (hertz > 1000) & (hertz < 6000)].mean(1)

    assert top_over_bottom(clean).max() < 1e-3 and top_over_bottom(noisy - clean).min() > 0.5
