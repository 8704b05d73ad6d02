"""Runs that start from another model, and runs whose validation data changes."""

import json

import numpy as np
import pytest

from enhancer.saved.locate import open_model
from enhancer.saved.model_file import checksum
from experiments.training.loop import train
from signal_core.errors import InputError


def test_the_starting_model_wins_if_no_step_is_better(config, run, unbroken):
    config.init_from, config.optimizer.learning_rate, config.model.width = str(unbroken.path), 30.0, 9
    train(config, run.path)
    kept, first = open_model(run.path), run.rows("valid")[0]
    assert (kept.provenance["steps"], checksum(kept.params)) == (
        0,
        checksum(open_model(unbroken.path).params),
    )
    assert first["step"] == 0 and first["input_si_sdr"] == pytest.approx(5, abs=1)
    assert json.loads((run.path / "config.json").read_text())["config"]["model"]["width"] == 4
    config.steps += 1
    assert train(config, run.path).step == 13


def test_only_the_chosen_part_moves(config, run, unbroken):
    config.update(init_from=str(unbroken.path), train_only="Dense_0")
    config.optimizer.weight_decay = 0.5
    train(config, run.path)
    before, after = open_model(unbroken.path).params, open_model(run.path, "latest").params
    np.testing.assert_allclose(after["Conv_0"]["kernel"], before["Conv_0"]["kernel"], rtol=1e-6)
    assert not np.allclose(after["Dense_0"]["kernel"], before["Dense_0"]["kernel"], rtol=1e-2)
    config.train_only = "decoder"
    with pytest.raises(InputError, match="parts are Conv_0, Dense_0, order"):
        train(config, run.path.parent / "other")


def test_scores_on_other_validation_data_are_not_compared(config, run, tiny, monkeypatch, capsys):
    train(config, run.path)
    old_score, draw = run.rows("valid")[-1]["si_sdr"], tiny.Tones.draw

    def harder(self, seed, indices):
        drawn = draw(self, seed, indices)
        return drawn | {"noise": drawn["noise"] * (1 + 9 * self._valid)}

    monkeypatch.setattr(tiny.Tones, "draw", harder)
    config.update(steps=60, checkpoint_every=24)
    train(config, run.path)
    scores = {row["step"]: row["si_sdr"] for row in run.rows("valid")}
    assert "validation data has changed" in capsys.readouterr().err
    assert list(scores) == [12, 24, 48, 60] and max(scores.values()) < old_score
    assert open_model(run.path).provenance["steps"] == max(scores, key=scores.get) > 12
