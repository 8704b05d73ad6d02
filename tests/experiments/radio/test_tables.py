import numpy as np
import pytest

from experiments.radio import paper_figures, unseen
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


def test_an_unknown_section_is_refused(tmp_path):
    with pytest.raises(InputError, match="unknown section figures"):
        write_report(tmp_path, sections=["figures"])
