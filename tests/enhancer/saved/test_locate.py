"""`format_1/` was trained on four devices and is frozen: every later release must open it as it is."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import enhancer
from enhancer.saved import checkpoint, locate
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import checksum, read_model_file, write_model_file
from signal_core.errors import InputError

FORMAT_1 = Path(__file__).parent / "format_1"
WEIGHTS = checksum(read_model_file(FORMAT_1 / "model.safetensors").params)


def edit_description(folder, **changes):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def workdir(tmp_path):
    """Steps 9, 20 (the best) and 100, and a save that was killed."""
    path = tmp_path / "my run [é]"
    for name in ("9", "20", "100", "200.unfinished"):
        folder = shutil.copytree(FORMAT_1 / "checkpoint", path / "checkpoints" / name)
        edit_description(folder, provenance=json.dumps({"steps": int(name.split(".")[0])}))
    (path / "validation.json").write_text('{"best_step": 20}')
    saved = dataclasses.replace(read_model_file(FORMAT_1 / "model.safetensors"), provenance={"steps": 20})
    write_model_file(path / "model.safetensors", saved)
    return path


def steps(*arguments):
    saved = open_model(*arguments)
    assert checksum(saved.params) == WEIGHTS
    return saved.provenance["steps"]


@pytest.mark.parametrize("name", ["model.safetensors", "checkpoint"])
def test_format_1_still_gives_the_same_sound(name):
    model = enhancer.load(FORMAT_1 / name)
    audio = np.sin(np.arange(800, dtype=np.float32) / 9)[None]
    found = jax.jit(model.module.apply, static_argnums=2)(model.variables, audio, 16_000)
    np.testing.assert_allclose(found[0], np.load(FORMAT_1 / "expected.npy"), atol=1e-5)


def test_format_1s_radio_model_still_gives_the_same_signal():
    time = np.arange(6000)
    noisy = np.cos(0.3 * time + 2e-5 * time**2) + np.random.default_rng(0).normal(size=6000)
    found = enhancer.load(FORMAT_1 / "em.safetensors")(noisy.astype(np.float32), None)
    np.testing.assert_allclose(found[::10], np.load(FORMAT_1 / "em_expected.npy"), atol=2e-3)


def test_a_workdir_offers_best_latest_and_chosen(workdir):
    assert [steps(workdir, step) for step in ("best", "latest", 9, "100")] == [20, 100, 9, 100]
    assert steps(workdir / "checkpoints") == 20
    assert steps(workdir / "checkpoints/9") == 9
    (workdir / "model.safetensors").unlink()
    assert steps(workdir) == 20
    (workdir / "validation.json").unlink()
    assert steps(workdir) == 100


def test_a_relative_read_only_folder_is_read_and_not_written(workdir, monkeypatch):
    paths = [workdir, *workdir.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    times = [path.stat().st_mtime_ns for path in paths]
    monkeypatch.chdir(workdir)
    assert [steps(".", "latest"), steps("checkpoints/9/"), steps(f"../{workdir.name}")] == [100, 9, 20]
    assert [path.stat().st_mtime_ns for path in paths] == times  # Modes alone do not stop the superuser.
    for path in paths:
        path.chmod(0o755)


def test_a_bundled_name_is_not_shadowed_by_a_folder(workdir, monkeypatch):
    monkeypatch.setattr(locate, "BUNDLED", FORMAT_1)
    monkeypatch.chdir(workdir.rename(workdir.with_name("model")).parent)
    assert (steps("model"), steps("./model")) == (2, 20)


@pytest.mark.parametrize(
    ("inside", "step", "message"),
    [
        ("", 10, "no checkpoint of step 10; it has 9, 20, 100"),
        ("", "first", "'best', 'latest' or a step number"),
        ("", -1, "'best', 'latest' or a step number"),
        ("model.safetensors", 9, "not those of step 9"),
        ("absent", "best", "no such model"),
        ("validation.json", "best", "not a model file"),
        ("checkpoints/9/weights", "best", "another program's checkpoint"),
    ],
)
def test_a_wrong_request_says_what_is_there(workdir, inside, step, message):
    with pytest.raises(InputError, match=message):
        open_model(workdir / inside, step)


def test_an_empty_folder_or_name_is_refused(tmp_path, workdir, monkeypatch):
    with pytest.raises(InputError, match="no checkpoint here"):
        open_model(tmp_path)
    monkeypatch.chdir(workdir)
    with pytest.raises(InputError, match="empty"):
        open_model("")


def test_newer_and_foreign_checkpoints_say_which(workdir, tmp_path):
    edit_description(workdir / "checkpoints/9", format_version="2")
    with pytest.raises(InputError, match="newer format"):
        open_model(workdir, 9)
    checkpoint.checkpointer().save(tmp_path / "theirs/5", {"w": np.ones(2)})
    with pytest.raises(InputError, match="another program's"):
        open_model(tmp_path / "theirs")


def test_damage_to_any_file_is_reported_or_harmless(workdir):
    folder, refused = workdir / "checkpoints/9", 0
    shutil.rmtree(folder / "state")  # Only the trainer needs it.
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        try:
            assert steps(folder) == 9
        except InputError as error:
            assert "damaged" in str(error)
            refused += 1
        path.write_bytes(content)
    assert refused >= 3


@pytest.mark.parametrize("record", ["{", "[]", '{"best_step": "x"}'])
def test_a_damaged_record_of_the_best_step_is_named(workdir, record):
    (workdir / "validation.json").write_text(record)
    with pytest.raises(InputError, match=r"validation\.json: damaged"):
        open_model(workdir / "checkpoints")


IN_A_BUCKET = """
import sys, fsspec
from fsspec.implementations.memory import MemoryFileSystem

class Bucket(MemoryFileSystem):
    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("s3://"))

fsspec.register_implementation("s3", Bucket, clobber=True)
Bucket().put(sys.argv[1], "/bucket/checkpoints/2", recursive=True)
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import checksum, write_model_file
write_model_file("s3://bucket/copy.safetensors", open_model("s3://bucket"))
print(checksum(open_model("s3://bucket/copy.safetensors").params))
print(*{"tensorflow", "experiments", "ml_collections", "data_pipelines"} & set(sys.modules))
"""


def test_a_bucket_works_without_the_training_packages():
    command = [sys.executable, "-c", IN_A_BUCKET, FORMAT_1 / "checkpoint"]
    output = subprocess.check_output(command, text=True, timeout=120)
    assert output.split() == [WEIGHTS]
