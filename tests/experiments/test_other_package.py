"""A model with Dropout and BatchNorm, a loss and a source, all from another package, through the commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import soundfile

from enhancer.saved.locate import open_model
from enhancer.saved.model_file import checksum
from signal_core.metrics import si_sdr

ENTRY_POINTS = """
[fracfusion_jax.architectures]
regularised = lab_models:Regularised
[fracfusion_jax.losses]
squared_error = lab_models:squared_error
[fracfusion_jax.sources]
hum = lab_models:Hum
"""
TRAIN = ("experiments.train", "--config=lab/lab_models.py")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = tmp_path_factory.mktemp("desk")
    shutil.copytree(Path(__file__).parent / "other_package", desk / "lab")
    (desk / "lab/lab-1.dist-info").mkdir()
    (desk / "lab/lab-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (desk / "lab/lab-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    run(desk, *TRAIN, "--workdir=whole")
    return desk


def run(desk, *arguments, status=0, installed=True):
    environment = os.environ | {
        "PYTHONPATH": str(desk / "lab") if installed else "",
        "JAX_NUM_CPU_DEVICES": "2",
    }
    result = subprocess.run(
        [sys.executable, "-m", *arguments], cwd=desk, env=environment, capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    return result.stderr


def test_batch_norm_follows_the_data_and_a_resumed_run_is_the_same(desk):
    params = open_model(desk / "whole", "latest").params
    kernel = params["Conv_0"]["kernel"][:, 0]
    # A sine at this frequency and white noise, each with half of the power.
    variance = 0.5 * np.abs(np.exp(0.1j * np.arange(9)) @ kernel) ** 2 + 0.5 * np.sum(kernel**2, axis=0)
    np.testing.assert_allclose(params["@batch_stats"]["BatchNorm_0"]["var"], variance, rtol=0.25)
    run(desk, *TRAIN, "--workdir=parts", "--config.steps=60")
    assert "Resuming from step 60" in run(desk, *TRAIN, "--workdir=parts")
    assert checksum(open_model(desk / "parts", "latest").params) == checksum(params)


def test_it_exports_and_cleans_a_file(desk):
    for suffix in ("onnx", "safetensors"):
        run(desk, "experiments.export", "--model=whole", f"--output=lab.{suffix}")
    clean = 0.3 * np.sin(0.1 * np.arange(16000))
    soundfile.write(
        desk / "in.wav", clean + 0.15 * np.random.default_rng(0).normal(size=16000), 16000, "FLOAT"
    )
    command = ("enhancer", "in.wav", "-o", "out.wav", "--model", "lab.safetensors")
    assert "fracfusion_jax.architectures" in run(desk, *command, status=1, installed=False)
    run(desk, *command)
    assert si_sdr(clean, soundfile.read(desk / "out.wav")[0]) > 9  # From 3 dB.


def test_a_gru_is_refused_by_name(desk, monkeypatch):
    from enhancer import export, registry
    from enhancer.saved.model_file import SavedModel, as_params

    monkeypatch.syspath_prepend(desk / "lab")
    module = registry.build("regularised", {"recurrent": True})
    params = as_params(module.init(jax.random.key(0), np.zeros((1, 8), np.float32), 16000))
    with pytest.raises(registry.InputError, match=r"the operation 'scan' \(a loop, as in a GRU"):
        export.export(SavedModel("regularised", {"recurrent": True}, params), desk / "gru.onnx")
    assert not (desk / "gru.onnx").exists()


def test_a_flag_that_init_from_would_overrule_is_an_error(desk):
    flags = ("--workdir=more", "--config.init_from=whole", "--config.model.recurrent=True")
    assert "--config.init_changes=recurrent" in run(desk, *TRAIN, *flags, status=1)
