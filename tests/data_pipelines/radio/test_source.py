import functools

import jax
import numpy as np
import pytest
from scipy import signal, stats

from data_pipelines.loader import Stream, load
from data_pipelines.radio import paper
from data_pipelines.radio.noise import NOISES, synthesise_noise
from data_pipelines.radio.source import make_source
from data_pipelines.sources import build_sources
from signal_core.errors import InputError

ROWS = np.arange(24)


def rendered(source, seed=0):
    return map(np.asarray, jax.jit(source.render)(source.draw(seed, ROWS)))


@pytest.mark.parametrize(
    ("dataset", "iq"), [("radio_0db", True), ("modulated_-10db", False), ("varied", False)]
)
def test_the_snr_is_the_one_asked_for(dataset, iq):
    source = make_source("train", dataset=dataset, samples=3000, iq=iq)
    noisy, clean = rendered(source)
    assert np.iscomplexobj(noisy) == iq
    measured = 20 * np.log10(np.linalg.norm(clean, axis=1) / np.linalg.norm(noisy - clean, axis=1))
    np.testing.assert_allclose(measured, [scene.snr_db for scene in source.scenes(0, ROWS)], atol=0.01)


@pytest.mark.parametrize(
    ("dataset", "highest_db", "names", "fixed_count"),
    [("radio_0db", 20, 4, 48), ("radio_-10db", 0, 4, 48), ("modulated_-10db", 0, 28, 28)],
)
def test_what_a_dataset_holds(dataset, highest_db, names, fixed_count):
    many = np.arange(1000)
    scenes = make_source("train", dataset=dataset).scenes(0, many)
    assert stats.kstest([scene.snr_db for scene in scenes], "uniform", (-20, highest_db + 20)).pvalue > 0.001
    assert len({scene.name for scene in scenes}) == names
    assert {scene.noise_name for scene in scenes} == {"gaussian", "poisson", "pink", "synthetic_background"}
    assert len({scene.emitters for scene in scenes}) == len(many)
    fixed = [
        make_source(split, dataset=dataset, fixed_signals=True).scenes(0, many) for split in ("train", "test")
    ]
    assert len({scene.emitters for scenes in fixed for scene in scenes}) == fixed_count
    assert len({scene.noise for scenes in fixed for scene in scenes}) == 2 * len(many)


def test_carriers_span_the_papers_ranges_and_fit_the_band():
    carriers, rates = np.transpose(paper.CARRIERS)
    assert (len(set(carriers)), min(carriers), max(carriers), min(rates), max(rates)) == (
        12,
        20e6,
        29.51e9,
        0.16e9,
        160e9,
    )
    assert len(set(carriers / rates)) == 12
    assert (1.55 * carriers < rates / 2).all()  # The top of the widest sweep.


def test_an_example_depends_on_its_split_seed_and_index_alone():
    train, valid = (make_source(split, dataset="varied") for split in ("train", "valid"))
    whole, part = train.draw(1, ROWS), train.draw(1, ROWS[5:7])
    assert all(np.array_equal(whole[name][5:7], part[name]) for name in whole)
    for other in (train.draw(2, ROWS), valid.draw(1, ROWS)):
        assert not set(other["noise_key"]) & set(whole["noise_key"])


def test_the_trainer_can_load_it():
    sources = build_sources({"kind": "radio", "dataset": "radio_0db", "sample_rates": (48_000,)}, "train")
    batches = load(Stream(sources, seed=0, batch_size=4), backend="threads")
    np.testing.assert_array_equal(next(batches)["snr_db"], sources[0].draw(0, np.arange(4))["snr_db"])
    batches.close()


@functools.cache
def noises():
    rows = [noise.encode() for noise in NOISES.values()]
    encoded = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    waveforms = jax.jit(synthesise_noise, static_argnums=(1, 2))(encoded, 2**17, False)
    return dict(zip(NOISES, np.asarray(waveforms).real, strict=True))


@pytest.mark.parametrize(("name", "slope"), [("gaussian", 0), ("poisson", 0), ("pink", -1)])
def test_noise_slopes(name, slope):
    frequency, power = signal.welch(noises()[name], nperseg=2048)
    assert np.polyfit(np.log(frequency[2:-1]), np.log(power[2:-1]), 1)[0] == pytest.approx(slope, abs=0.03)


def test_noise_distributions():
    assert stats.normaltest(noises()["gaussian"]).pvalue > 0.001
    counts = np.bincount(np.round(noises()["poisson"] + 2).astype(int))[:8]
    np.testing.assert_allclose(counts / 2**17, stats.poisson.pmf(range(8), 2), atol=0.004)


def test_a_recorded_background_is_used_and_the_splits_share_none_of_it(tmp_path):
    time = np.arange(10_000)
    np.save(tmp_path / "hum.npy", np.cos(2 * np.pi * np.where(time < 9000, 0.1, 0.3) * time))
    for split, frequency in (("train", 0.1), ("test", 0.3)):
        source = make_source(split, dataset="radio_0db", root=str(tmp_path / "hum.npy"), samples=500)
        noisy, clean = rendered(source)
        recorded = [scene.noise_name == "recorded_background" for scene in source.scenes(0, ROWS)]
        assert set(np.argmax(np.abs(np.fft.rfft(noisy - clean)), axis=1)[recorded]) == {frequency * 500}


def test_bad_settings_are_named(tmp_path):
    np.save(tmp_path / "short.npy", np.ones(100))
    for settings, message in [
        ({"dataset": "radio"}, "unknown radio dataset"),
        ({"dataset": "varied", "samples": 10**9}, "samples"),
        ({"dataset": "radio_0db", "root": str(tmp_path / "short.npy")}, "needs 510,400 samples"),
        ({"dataset": "radio_0db", "root": str(tmp_path / "none.npy")}, "none.npy: no such file"),
    ]:
        with pytest.raises(InputError, match=message):
            make_source("train", **settings)
