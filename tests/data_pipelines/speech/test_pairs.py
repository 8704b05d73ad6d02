from pathlib import Path

import numpy as np
import pytest
import soundfile

from data_pipelines.corpora.pair_checks import fault_of
from data_pipelines.sources import build_sources
from experiments.configs import fracfusion_fast
from signal_core.errors import InputError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FRACFUSION_CACHE_DIR", str(tmp_path / "cache"))


def write(root, name, clean, noisy, rate=16000):
    for side, audio in (("clean", clean), ("noisy", noisy)):
        (root / "train" / side).mkdir(parents=True, exist_ok=True)
        soundfile.write(root / "train" / side / f"{name}.wav", audio, rate, "FLOAT")


def source(root, seconds):
    data = {"kind": "pairs", "root": str(root), "seconds": seconds, "sample_rates": (16000,)}
    return build_sources(data, "train")[0]


def examples(root, seconds, indices=range(16), seed=0):
    pairs = source(root, seconds)
    return pairs.render(pairs.draw(seed, np.array(indices)))


RAMP = np.linspace(0.01, 0.4, 1000)


def test_a_short_clip_repeats_to_fill_the_segment(tmp_path):
    write(tmp_path, "a", RAMP, 2 * RAMP)
    noisy, clean = examples(tmp_path, 2500 / 16000)
    np.testing.assert_allclose(clean[0], np.resize(RAMP, 2500), atol=2e-5)
    np.testing.assert_allclose(noisy[0], np.resize(2 * RAMP, 2500), atol=2e-5)


def test_both_sides_are_cut_at_one_place_that_depends_only_on_seed_and_index(tmp_path):
    write(tmp_path, "a", RAMP, RAMP + 0.1)
    noisy, clean = examples(tmp_path, 0.01)
    np.testing.assert_allclose(noisy - clean, 0.1, atol=3e-5)
    np.testing.assert_allclose(np.diff(clean), RAMP[1] - RAMP[0], atol=3e-5)
    assert len(set(clean[:, 0])) > 12
    np.testing.assert_array_equal(examples(tmp_path, 0.01, [9, 2]).clean, clean[[9, 2]])
    assert (examples(tmp_path, 0.01, seed=1).clean != clean).any()


def test_48_khz_stereo_is_resampled_and_one_channel_serves_both_sides(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(4800) / 48000)
    write(tmp_path, "a", np.outer(tone, [0.1, 0.2]), np.outer(tone, [0.9, 0.3]), 48000)
    noisy, clean = examples(tmp_path, 0.1)
    expected = np.outer([0.2, 0.3], tone[::3])
    np.testing.assert_allclose(np.stack([clean[0], noisy[0]])[:, 200:-200], expected[:, 200:-200], atol=1e-3)


def test_bad_pairs_are_named_skipped_and_counted_until_they_are_mended(tmp_path, caplog):
    for name, noisy in {
        "good": RAMP,
        "mute": 0 * RAMP,
        "cut": RAMP[:500],
        "nan": np.nan * RAMP,
        "junk": RAMP,
    }.items():
        write(tmp_path, name, RAMP, noisy)
    (tmp_path / "train/clean/junk.wav").write_text("not audio")
    assert len(source(tmp_path, 0.01).cache.names) == 1
    for word in ("mute.wav: silent", "cut.wav: lasts", "nan.wav", "junk.wav", "4 of 5"):
        assert word in caplog.text
    write(tmp_path, "cut", RAMP, RAMP)
    assert len(source(tmp_path, 0.01).cache.names) == 2


@pytest.fixture(scope="module")
def example():
    folder = Path(__file__).parents[3] / "examples"
    return tuple(soundfile.read(folder / name)[0] for name in ("reference.wav", "noisy.wav"))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda clean, noisy: (noisy, clean), "swapped"),
        (lambda clean, noisy: (clean, np.roll(noisy, 160)), "misaligned: it is 10 ms late"),
        (lambda clean, noisy: (clean, np.roll(noisy, -8)), "misaligned: it is 0.5 ms early"),
        (lambda clean, noisy: (clean, -noisy), "polarity"),
        (lambda clean, noisy: (clean, noisy[::-1]), "another recording"),
    ],
)
def test_spoilt_pairs_are_skipped_and_many_stop_the_run(tmp_path, caplog, example, spoil, fault):
    for name in "abc":
        write(tmp_path, name, *example)
    write(tmp_path, "d", *spoil(*example))
    assert len(source(tmp_path, 1).cache.names) == 3 and "d.wav" in caplog.text and fault in caplog.text
    write(tmp_path, "c", *spoil(*example))
    with pytest.raises(InputError, match=f"2 of 4 pairs look .*{fault}"):
        source(tmp_path, 1)


@pytest.mark.parametrize("gain", [0.03, 1, 30])
@pytest.mark.parametrize("noise_gain", [0, 0.01, 1, 8])
def test_a_true_pair_passes_at_any_gain_and_snr(example, gain, noise_gain):
    clean, noisy = example
    assert not fault_of(clean, gain * (clean + noise_gain * (noisy - clean)), 16000)


def test_real_pairs_pass(corpus):
    for path in sorted((corpus / "voicebank_test/clean").iterdir())[::4]:
        clean, noisy = (soundfile.read(path.parents[1] / side / path.name)[0] for side in ("clean", "noisy"))
        assert not fault_of(clean, noisy, 16000), path.name


def test_a_config_for_mixtures_can_be_given_pairs(tmp_path):
    write(tmp_path, "a", RAMP, RAMP)
    data = fracfusion_fast.get_config().data.to_dict() | {"kind": "pairs", "root": str(tmp_path)}
    assert {each.samples for each in build_sources(data, "train")} == {40_000, 160_000}
    with pytest.raises(InputError, match=r"no setting data\.secs"):
        build_sources(data | {"secs": 1}, "train")
