import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from data_pipelines.sources import build_sources
from enhancer.saved.locate import bundled_names, open_model
from experiments.fine_tuning import Recordings, config_for
from experiments.objective import Objective
from experiments.training import settings, start
from signal_core.audio_io import write_audio
from signal_core.errors import InputError
from signal_core.metrics import si_sdr

EXAMPLES = Path(__file__).parents[2] / "examples"
WHINE = 0.2 * np.sin(2 * np.pi * 3000 * np.arange(160_000) / 16000) * np.linspace(0.5, 1, 160_000)


@pytest.fixture
def mine(tmp_path):
    for speaker in ("ann", "bob"):
        for folder, name in (("clean", "reference.wav"), ("noisy", "noisy.wav")):
            (tmp_path / folder).mkdir(exist_ok=True)
            shutil.copy(EXAMPLES / name, tmp_path / folder / f"{speaker}_1.wav")
    for split in ("train", "valid"):
        shutil.copytree(tmp_path / "clean", tmp_path / "corpus" / split / "speech")
    write_audio(tmp_path / "noise/whine.wav", WHINE, 16000)
    return tmp_path


def test_the_command_tunes_on_pairs_and_prints_three_scores(mine):
    flags = ["--model=speech_live", "--workdir=run", "--clean_dir=clean", "--noisy_dir=noisy", "--steps=1"]
    command = [sys.executable, "-m", "experiments.fine_tune", *flags, "--learning_rate=0.3"]
    result = subprocess.run(command, cwd=mine, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()]
    scores = {row[0].partition(",")[0]: row[3] for row in rows if row}
    given = si_sdr(*(soundfile.read(EXAMPLES / name)[0] for name in ("reference.wav", "noisy.wav")))
    assert scores[""] == "SI-SDR" and float(scores["Noisy input"]) == pytest.approx(given, abs=1)
    assert float(scores["Starting model"]) > max(given + 4, float(scores["Fine-tuned"]))
    assert "holds the starting model" in result.stdout
    assert open_model(mine / "run").provenance["steps"] == 0


@pytest.mark.parametrize("source", [{"speech": "clean"}, {"corpus": "corpus"}])
def test_validation_hears_only_the_end_of_a_lone_noise(mine, source):
    folders = {name: str(mine / folder) for name, folder in (source | {"noise": "noise"}).items()}
    config = config_for("speech", Recordings(**folders), 10, 1e-4)
    plain = config.data.to_dict() | config.validation.data.to_dict()
    (train,), (valid,) = (build_sources(plain, split) for split in ("train", "valid"))
    joined = np.concatenate([train.noise.samples, valid.noise.samples])
    np.testing.assert_allclose(joined * train.noise.scales[0], WHINE, atol=1e-4)
    noisy, clean = valid.render(valid.draw(0, np.arange(8)))
    power = np.abs(np.fft.rfft(noisy - clean)) ** 2
    assert (power[:, 8900:9100].sum(axis=1) > 0.99 * power.sum(axis=1)).all()


@pytest.mark.parametrize("model", bundled_names())
def test_every_bundled_model_can_be_tuned_with_its_own_loss(mine, model):
    import jax

    config = config_for(model, Recordings(str(mine / "clean"), str(mine / "noisy")), 10, 1e-4)
    settings.check(config)
    (source,) = build_sources(config.data.to_dict(), "train")
    origin = start.from_model(config, [source])
    objective = Objective(origin.module, config.loss.to_dict())
    pair = jax.eval_shape(source.render, source.draw(0, np.arange(1)))
    _, found = jax.eval_shape(lambda pair: objective(origin.state.weights(), pair, source.sample_rate), pair)
    assert {"speech_dry": "loudness", "speech_paper": "waveform", "em": "guard"}.get(
        model, "snr"
    ) in found.figures


def test_folders_that_do_not_go_together_are_refused():
    for folders in ({}, {"noise": "a"}, {"clean": "a", "noise": "b"}, {"corpus": "nowhere", "noise": "b"}):
        with pytest.raises(InputError, match="--speech_dir"):
            Recordings(**folders).data()
