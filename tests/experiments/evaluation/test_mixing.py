import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from experiments.evaluation.conditions import read_conditions
from experiments.evaluation.mixing import Mix, mix_test_set
from signal_core.audio_io import write_audio
from signal_core.errors import InputError
from signal_core.metrics import snr


@pytest.fixture
def folders(tmp_path):
    rng = np.random.default_rng(0)
    write_audio(tmp_path / "speech/a.flac", rng.uniform(-0.3, 0.3, 96_000), 48000)
    for name in ("=hum", "fan"):
        write_audio(tmp_path / f"noise/{name}.wav", rng.uniform(-0.3, 0.3, 4000), 16000)
    response = np.zeros(2000)
    response[[300, 1100]] = -0.8, -0.4
    write_audio(tmp_path / "rooms/echo.wav", response, 16000)
    return [tmp_path / name for name in ("speech", "noise", "rooms")]


def pair(folder, name):
    return [soundfile.read(folder / side / f"{name}.wav")[0] for side in ("clean", "noisy")]


def test_the_command_mixes_at_the_listed_snr_and_repeats_itself(folders, tmp_path):
    flags = [f"--{name}_dir={path}" for name, path in zip(("speech", "noise", "rooms"), folders, strict=True)]
    flags += [f"--output_dir={tmp_path / 'one'}", "--count=12", "--seconds=1"]
    subprocess.run([sys.executable, "-m", "experiments.mix_test_set", *flags], check=True)
    mix_test_set(*folders, tmp_path / "two", Mix(count=3, seconds=1))
    mix_test_set(*folders, tmp_path / "other", Mix(count=1, seconds=1, seed=1))
    with (tmp_path / "one/conditions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["noise"] for row in rows} == {"'=hum.wav", "fan.wav"}
    for row in rows:
        assert snr(*pair(tmp_path / "one", row["file"])) == pytest.approx(float(row["snr_db"]), abs=0.02)
    assert set(read_conditions(tmp_path / "one/conditions.csv", ["00000"])) >= {"snr_db", "space"}
    np.testing.assert_array_equal(pair(tmp_path / "one", "00002"), pair(tmp_path / "two", "00002"))
    assert not np.allclose(pair(tmp_path / "one", "00000"), pair(tmp_path / "other", "00000"))
    with pytest.raises(InputError, match="not empty"):
        mix_test_set(*folders, tmp_path / "one", Mix())


def test_a_dry_reference_lines_up_with_the_direct_sound(folders, tmp_path):
    mix_test_set(*folders, tmp_path / "set", Mix(count=1, snr_db=[90], room_share=1, reference="dry"))
    dry, heard = pair(tmp_path / "set", "00000")
    expected = dry + 0.5 * np.pad(dry, (800, 0))[:-800]
    np.testing.assert_allclose(heard, expected * dry.std() / expected.std(), atol=1e-3)
