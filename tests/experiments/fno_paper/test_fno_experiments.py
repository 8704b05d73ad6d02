import json

import jax
import numpy as np
import pytest
import soundfile

from enhancer import registry
from enhancer.model import Model
from enhancer.saved.model_file import SavedModel, read_model_file
from experiments.configs import fno_curriculum, fno_paper, fno_windowed, wave_u_net
from experiments.fno_paper import measurements
from experiments.fno_paper.candidates import search
from experiments.fno_paper.regenerate import report
from experiments.training.loop import train
from fno_jax.fno import FNO
from signal_core.errors import InputError


@pytest.fixture
def corpus_root(tmp_path, monkeypatch):
    monkeypatch.setenv("FRACFUSION_CACHE_DIR", str(tmp_path / "cache"))
    generator, time = np.random.default_rng(0), np.arange(24000) / 16000
    for index in (1, 2):
        voice = 0.1 * sum(np.sin(2 * np.pi * 110 * index * k * time) / k for k in range(1, 20))
        voice *= np.sin(7 * time) ** 2
        noise = generator.normal(0, 0.02, len(time))
        for folder, audio in {"speech": voice, "noise": noise, "noisy": voice + noise}.items():
            (tmp_path / folder).mkdir(exist_ok=True)
            soundfile.write(tmp_path / folder / f"s{index}_1.wav", audio, 16000, "FLOAT")
    return tmp_path


def shrunk(config, root):
    config.model.update(layers=1, modes=2, width=4, projection_width=4, seconds=0.05)
    config.data.update(root=str(root), layout="folders", seconds=0.05)
    config.update(batch_size=2, steps=4, loader="threads", tensorboard=False)
    config.validation.update(examples=2, batch_size=2)
    return config


def test_the_small_variants_have_equal_budgets_and_the_windowed_one_sees_one_rate():
    first, second, baseline = (file.get_config("small") for file in (fno_paper, fno_curriculum, wave_u_net))
    assert (first.steps + second.steps, first.batch_size) == (baseline.steps, baseline.batch_size)
    assert fno_windowed.get_config().data.sample_rates == (16000,)


def test_the_search_ranks_its_runs_and_the_curriculum_continues_the_best(corpus_root, monkeypatch):
    config = shrunk(fno_paper.get_config("small"), corpus_root)
    budgets = []
    monkeypatch.setattr(
        "experiments.fno_paper.candidates.train_to_the_end",
        lambda candidate, workdir: budgets.append(candidate.budget_seconds) or train(candidate, workdir),
    )
    best, other = search(config, corpus_root / "search", layers=[1], modes=[2, 3], seconds=1000)
    assert {best.modes, other.modes} == {2, 3} and best.si_sdr > other.si_sdr
    assert budgets == [500, 500]

    traced, call = [], FNO.__call__
    monkeypatch.setattr(
        FNO, "__call__", lambda self, x, rate: traced.append((rate, x.shape[1])) or call(self, x, rate)
    )
    config = shrunk(fno_curriculum.get_config("small"), corpus_root)
    config.init_from, config.validation.examples = str(corpus_root / f"search/layers_1_modes_{best.modes}"), 0
    tuned = read_model_file(train(config, corpus_root / "tuned").model_file)
    assert tuned.config["modes"] == best.modes
    assert sorted(traced) == [(16000, 800), (44100, 2205)]


def test_the_search_refuses_another_architecture(tmp_path):
    with pytest.raises(InputError, match="trains an fno"):
        search(wave_u_net.get_config("small"), tmp_path, [1], [2])


def passing_model(tabulated=0):
    """An FNO that returns its input, since gelu(x) - gelu(-x) = x."""
    config = {"layers": 0, "width": 1, "projection_width": 2, "coordinates": False, "tabulated": tabulated}
    kernels = {"lift": [[1]], "project": [[1, -1]], "output": [[1], [-1]]}
    params = {
        name: {"kernel": np.float32(k), "bias": np.zeros(len(k[0]), np.float32)}
        for name, k in kernels.items()
    }
    return Model(SavedModel("fno", config, params))


def test_the_report_has_every_exhibit_and_the_high_pass(corpus_root):
    output, corpus = corpus_root / "report", {"root": str(corpus_root), "layout": "folders"}
    models, variants = {"same $_$": passing_model(4)}, {"extra": passing_model()}
    text = report(models, corpus_root / "speech", corpus_root / "noisy", output, corpus, 1, 1, 2, variants)
    assert text.count(", every sample |") == text.count("| extra |") == 1
    for title in ("Table I: 2 test files", "DNSMOS P.835 on 1 test files", "1 validation mixtures"):
        assert title in text
    assert text.count("| highpass_60hz |") == text.count("| noisy |") == 3
    record = json.loads((output / "measurements.json").read_text())
    for means in record["test"]["means"].values():
        assert means["same $_$"] == pytest.approx(means["noisy"], abs=0.02)
    assert record["costs"]["same $_$"]["parameters"] == 9
    assert record["costs"]["extra"]["megabytes"] >= 2 * 4 * 32000 / 1e6
    assert all((output / f"figure_{n}.png").read_bytes().startswith(b"\x89PNG") for n in (1, 2))


def test_the_count_of_arithmetic_matches_one_by_hand():
    config = {"layers": 1, "modes": 8, "width": 64, "projection_width": 64}
    module = registry.build("fno", config)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 32000), np.float32), 16000))
    params = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes["params"])
    by_hand = 32000 * 64 * (2 + 64 + 2 * 16 + 64 + 1) / 1e9
    assert by_hand <= measurements.gmacs(Model(SavedModel("fno", config, params))) < 1.1 * by_hand
