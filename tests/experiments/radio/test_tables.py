import numpy as np
import pytest
from scipy import optimize

from data_pipelines.radio.emitter import Emitter
from data_pipelines.radio.noise import Noise
from data_pipelines.radio.scene import Scene
from experiments.radio import paper_figures, unseen
from experiments.radio.bound import at_the_bound
from experiments.radio.probes import KINDS
from experiments.radio.report import write_report
from signal_core.errors import InputError


def cells(table, row):
    line = next(line for line in table.splitlines() if line.startswith(f"| {row} |"))
    return [float(cell) for cell in line.split("|")[2:-1]]


def test_a_model_that_does_nothing_trails_by_the_best_filters_gain(monkeypatch):
    monkeypatch.setattr(unseen, "KINDS", {"Tone": KINDS["Tone"]})
    *blind, _, score, lead, worst, high = cells(unseen.kinds_table("idle", np.asarray, 1, 0), "Tone")
    assert (score, worst, high) == (-10, -10, 20)
    assert lead == pytest.approx(-10 - max(blind), abs=0.11)


def test_the_papers_figures_score_each_run_beside_the_published_value(monkeypatch, tmp_path):
    monkeypatch.setattr(paper_figures, "RUNS", {"run": ("radio_-10db", True)})
    table = paper_figures.paper_tables(
        {"idle": np.asarray}, {"run": (120, np.zeros_like)}, 2, 0, "", tmp_path
    )
    assert cells(table, "idle") == cells(table, "Noisy")
    assert cells(table, "FracFusion") == [0]
    assert cells(table, "FracFusion, published") == [35.24]
    assert "synthetic stand-in" in table and "steps 120." in table
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figure_3_snr.png", "figure_4_ssim.png"]


@pytest.mark.parametrize(("rate", "unknowns"), [(0.0, 3), (2e-5, 4)])
def test_in_white_noise_the_bound_is_one_noise_sample_for_each_unknown(rate, unknowns):
    time, rng = np.arange(2000), np.random.default_rng(0)
    scene = Scene("", 1, (Emitter(frequency=0.1, rate=rate, phase=0.3),), Noise(), 0, len(time))
    clean = np.cos(2 * np.pi * (0.3 + 0.1 * time + rate / 2 * time**2))
    errors = [at_the_bound(scene, clean + rng.standard_normal(len(time)), clean) - clean for _ in range(300)]
    assert np.mean(np.sum(np.square(errors), axis=1)) == pytest.approx(unknowns, rel=0.12)


def test_the_bound_is_what_fitting_a_tone_by_least_squares_gives():
    time, true = np.arange(2000), (1.0, 0.3, 0.1)

    def tone(time, amplitude, phase, frequency):
        return amplitude * np.cos(2 * np.pi * (phase + frequency * time))

    scene, clean = (
        Scene("", 1, (Emitter(frequency=0.1, phase=0.3),), Noise(), 0, len(time)),
        tone(time, *true),
    )
    noisy = clean + 0.1 * np.random.default_rng(0).standard_normal(len(time))
    fitted = tone(time, *optimize.curve_fit(tone, time, noisy, true)[0])
    assert np.std(at_the_bound(scene, noisy, clean) - fitted) < 0.03 * np.std(fitted - clean)


def test_an_unknown_section_is_refused(tmp_path):
    with pytest.raises(InputError, match="unknown section figures"):
        write_report(tmp_path, sections=["figures"])
