import io
import json
import logging
import shutil
import types

import jax
import matplotlib.image
import numpy as np
import pytest
import soundfile
from tensorboard.compat.proto.event_pb2 import Event

from enhancer import registry
from enhancer.saved.locate import open_model
from experiments.training import budget, checkpointing, loop, settings, stepper, validation
from experiments.training.loop import train
from signal_core.errors import InputError


def read_events(folder):
    """Each record is a length, its checksum, the event and its checksum."""
    for path in sorted(folder.iterdir()):
        file = io.BytesIO(path.read_bytes())
        while header := file.read(12):
            yield Event.FromString(file.read(int.from_bytes(header[:8], "little") + 4)[:-4])


@pytest.mark.parametrize(("name", "dtype"), [("adamw", "bfloat16"), ("muon", "float32")])
def test_it_learns_and_compiles_each_step_once(config, run, caplog, name, dtype):
    config.update(steps=150, checkpoint_every=75, log_every=50, dtype=dtype)
    config.optimizer.name, config.data.sample_rates = name, (8000, 16_000)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        outcome = train(config, run.path)
    assert (outcome.ending, outcome.step) == ("finished", 150)
    assert run.rows("valid")[-1]["si_sdr"] > 10  # The noisy input has 5 dB.
    assert run.weights().dtype == np.float32
    compiled = [text for text in caplog.messages if text.startswith("Compiling") and "[1,8,128]" in text]
    assert len(compiled) == 4  # Rendering and the gradient, for each rate.


def test_validation_scores_exactly_the_held_out_examples(unbroken, tiny):
    saved, source = open_model(unbroken.path, 8), tiny.Tones("valid", 16_000)
    noisy, clean = source.render(source.draw(0, np.arange(6)))
    enhanced = registry.build("tiny", saved.config).apply({"params": saved.params}, noisy, 16_000)
    correlation = np.array([np.corrcoef(pair)[0, 1] for pair in zip(clean, enhanced, strict=True)])
    expected = np.mean(10 * np.log10(correlation**2 / (1 - correlation**2)))
    assert unbroken.rows("valid")[1]["si_sdr"] == pytest.approx(expected, abs=1e-3)


def test_a_model_that_mutes_an_example_gets_no_score(config, tiny):
    class Muting(tiny.Tiny):
        def __call__(self, waveform, sample_rate, lengths=None):
            return waveform.at[0].set(0)

    validator = validation.Validator(config, Muting(tiny.TinyConfig()), [tiny.Tones("valid", 16_000)])
    assert np.isnan(validator.score(validator({})[0]))


def test_the_run_is_recorded(config, run):
    config.update(steps=4, tensorboard=True, commit="abc123")
    config.data.update(root="/home/someone/corpus", samples=8000)
    config.validation.update(metrics=("si_sdr", "snr", "pesq", "stoi"), examples=2, media=1)
    train(config, run.path)

    record = json.loads((run.path / "config.json").read_text())
    assert (record["commits"], record["config"]["optimizer"]["learning_rate"]) == (["abc123"], 0.02)
    provenance = open_model(run.path).provenance
    assert (provenance["steps"], provenance["commit"], provenance["data"]["root"]) == (4, "abc123", "corpus")
    assert b"someone" not in (run.path / "model.safetensors").read_bytes()
    row, scores = run.rows("train")[-1], run.rows("valid")[-1]
    assert row["audio_seconds_per_second"] == pytest.approx(row["examples_per_second"] / 2)
    assert 0 <= row["input_wait"] <= 1
    assert 0 < abs(scores["stoi"]) <= 1

    values = {
        value.tag: value for event in read_events(run.path / "tensorboard") for value in event.summary.value
    }
    assert values["train/loss"].simple_value == pytest.approx(row["loss"])
    assert values["valid/order"].simple_value == pytest.approx(open_model(run.path).params["order"])
    audio, rate = soundfile.read(io.BytesIO(values["example_0/clean"].audio.encoded_audio_string))
    assert (len(audio), rate, audio.max()) == (8000, 16_000, pytest.approx(0.5, abs=1e-3))
    png = values["example_0/noisy_enhanced_clean"].image.encoded_image_string
    brightness = matplotlib.image.imread(io.BytesIO(png))[-257:].sum(axis=(1, 2))
    assert brightness.argmax() > 235  # The clean panel's low tone is near its foot.


def test_speech_metrics_are_for_speech_models(config, run):
    config.model.domain, config.validation.best = "radio", "pesq"
    with pytest.raises(InputError, match="needs a speech model"):
        train(config, run.path)


def test_early_stopping_keeps_the_best_and_the_latest(config, run, monkeypatch):
    scores = iter([1, 5, np.nan, 4, 5])
    monkeypatch.setattr(validation.Validator, "score", lambda self, figures: next(scores))
    config.update(steps=100, checkpoint_every=2, keep_checkpoints=1)
    config.validation.patience = 3
    for _ in range(2):  # The same command again has nothing to add.
        outcome = train(config, run.path)
        assert (outcome.ending, outcome.step) == ("stopped early", 10)
    assert run.checkpoints() == {"4", "10"}
    np.testing.assert_array_equal(run.weights("best"), run.weights(4))


def test_the_saved_weights_are_a_running_average(config, tmp_path):
    config.update(steps=3, checkpoint_every=1, keep_checkpoints=3)
    config.validation.examples = 0
    orders = {}
    for decay in (0.0, 0.2):
        config.optimizer.ema_decay = decay
        train(config, tmp_path / str(decay))
        orders[decay] = [open_model(tmp_path / str(decay), step).params["order"] for step in (1, 2, 3)]
    average = 1.0
    for decay, raw, saved in zip((1 / 10, 2 / 11, 0.2), orders[0.0], orders[0.2], strict=True):
        average = decay * average + (1 - decay) * raw
        assert saved == pytest.approx(average, abs=1e-6)


def test_more_steps_continue_a_finished_run_that_has_moved(config, run, unbroken):
    shutil.copytree(unbroken.path, run.path)
    config.update(steps=1000, max_epochs=2, epoch_examples=0)
    with pytest.raises(InputError, match="epoch_examples"):
        train(config, run.path)
    config.update(steps=14, max_epochs=0)
    assert train(config, run.path).step == 14
    assert [row["step"] for row in run.rows("train")] == [2, 4, 6, 8, 10, 12, 14]


def test_fine_tuning_starts_from_the_file_s_network_and_resumes_without_it(config, run, unbroken, tmp_path):
    config.init_from = str(shutil.copy(unbroken.path / "model.safetensors", tmp_path))
    config.update(steps=1, architecture="", max_epochs=1, epoch_examples=12)
    config.model.width, config.optimizer.learning_rate = 99, 1e-5
    train(config, run.path)
    (tmp_path / "model.safetensors").unlink()
    config.steps = 100
    assert train(config, run.path).step == 2  # One epoch.
    np.testing.assert_allclose(run.weights(), unbroken.weights("best"), atol=1e-4)
    assert open_model(run.path).provenance["started_from"] == open_model(unbroken.path).provenance


@pytest.fixture
def clock(monkeypatch):
    """A clock on which a step takes 1 s, and each command's first takes 100 s more to compile."""
    clock = types.SimpleNamespace(now=0.0, step=1.0, monotonic=lambda: clock.now)
    advance, compiled = stepper.Stepper.advance, []

    def timed(self, total):
        clock.now += clock.step + (0 if self in compiled else 100)
        compiled.append(self)
        advance(self, total)

    monkeypatch.setattr(stepper.Stepper, "advance", timed)
    for module in (loop, budget, checkpointing):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_a_budget_becomes_a_saved_step_count(config, run, clock):
    config.update(steps=10_000, budget_seconds=160.0, stop_after_seconds=130.0, checkpoint_every=1000)
    outcome = train(config, run.path)
    assert (outcome.ending, outcome.step, outcome.signal) == ("paused", 30, 0)
    assert json.loads((run.path / "budget.json").read_text())["steps"] == 60
    assert open_model(run.path).provenance["steps"] == 30
    clock.step = 0.1  # A faster machine does not change the schedule.
    outcome = train(config, run.path)
    assert (outcome.ending, outcome.step) == ("finished", 60)
    assert run.rows("train")[-1]["learning_rate"] == pytest.approx(0.02 / (0.3 * 60))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 0}, "steps must be at least 1"),
        ({"stepz": 3}, "no setting stepz"),
        ({"dtype": "float16"}, "one of float32, bfloat16"),
        ({"optimizer": {"learning_rate": float("nan")}}, "learning_rate"),
        ({"optimizer": {"ema_decay": 1.0}}, "below 1"),
        ({"optimizer": {"schedule": "step"}}, "epoch_examples"),
        ({"loader": "dali"}, "loader"),
        ({"init_from": "absent.safetensors"}, "no such model"),
    ],
)
def test_bad_settings_are_named(config, run, changes, message):
    config.update(changes)
    with pytest.raises(InputError, match=message):
        train(config, run.path)


@pytest.mark.parametrize("flag", ["--config.stepz=3", "--config=absent.py", "--process_count=2"])
def test_wrong_usage_is_one_line(run, flag):
    assert len(run.command(flag, status=2).splitlines()) == 1


def test_a_run_from_before_a_model_setting_existed_is_the_same_run(config):
    saved = settings.as_json(config)
    config.model = {**config.model.to_dict(), "newer": 1}
    assert settings.differences(saved, config) == []
    config.seed += 1
    assert len(settings.differences(saved, config)) == 1
