"""Files and folders through the command's own code, with a stand-in that halves the input."""

import os
import types

import numpy as np
import pytest
import soundfile

from enhancer import command
from enhancer.console import Console
from enhancer.plot import Spectrogram
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

RATE = 8000


@pytest.fixture
def run(monkeypatch, tmp_path, capfd, stand_in):
    """Runs the command in `tmp_path`, and returns its status, its lines and the shapes that it ran."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENHANCER_CACHE_DIR", str(tmp_path / ".cache"))
    for name in ("open_model", "TraceCache"):
        monkeypatch.setattr(command, name, lambda *_: None)

    def run(source, output, function=lambda row: row / 2, limit_db=None, plot=None, overwrite=False):
        _, network = stand_in(function)
        network.spec = InputSpec("speech", 1.2, 0.1, frame_rate=100)
        monkeypatch.setattr(command, "Programs", lambda *_: network)
        status = command.run(source, output, "stand-in", limit_db, plot, overwrite)
        return types.SimpleNamespace(
            status=status, lines=capfd.readouterr().err.splitlines(), shapes=network.shapes
        )

    return run


def put(path, samples=4000, rate=RATE, channels=1, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = np.random.default_rng(samples).uniform(-0.4, 0.4, (samples, channels))
    soundfile.write(os.fsencode(path), audio - audio.mean(0), rate, subtype)


def assert_halved(source, target):
    before, after = (soundfile.read(os.fsencode(path))[0] for path in (source, target))
    np.testing.assert_allclose(after, before / 2, atol=0.01)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_folder_is_mirrored_and_a_bad_file_stops_nothing(run, tmp_path):
    good = {"a.wav": 4000, "a.flac": 300, "deep/er/B.WAV": 30_000, "long é.aiff": 200_000}
    for name, samples in good.items():
        put(tmp_path / "in" / name, samples, channels=2)
    put(tmp_path / "in/slow.wav", rate=4000)
    (tmp_path / "in/gone.wav").symlink_to("nowhere")
    (tmp_path / "in/deep/up").symlink_to("..")
    for name in ("bad.mp3", "notes.txt", "._a.wav"):
        (tmp_path / "in" / name).write_text("not audio")

    result = run("in", "out")

    assert result.status == 1
    assert names(tmp_path / "out") == sorted(good)
    for name in good:
        assert_halved(tmp_path / "in" / name, tmp_path / "out" / name)
    assert result.lines == [
        "enhancer: in/bad.mp3: not audio in a known format, or its header is damaged",
        "enhancer: in/gone.wav: no such file",
        "enhancer: in/slow.wav: the sample rate is 4000 Hz; a speech model takes 8000 to 192000 Hz",
        "enhancer: 4 enhanced, 0 already done, 3 failed",
    ]


def test_a_second_run_skips_what_is_done_unless_told_to_overwrite(run, tmp_path):
    put(tmp_path / "in/a.wav")
    assert run("in", "in/out").status == 0
    (tmp_path / "in/out/a.wav").write_text("kept")
    put(tmp_path / "in/b.wav")

    assert run("in", "in/out").lines == ["enhancer: 1 enhanced, 1 already done, 0 failed"]
    assert (tmp_path / "in/out/a.wav").read_text() == "kept"
    assert run("in", "in/out", overwrite=True).status == 0
    assert names(tmp_path / "in/out") == ["a.wav", "b.wav"]
    assert_halved(tmp_path / "in/a.wav", tmp_path / "in/out/a.wav")


def test_short_files_share_batches_with_little_padding(run, tmp_path):
    lengths = np.random.default_rng(0).integers(900, 3200, 200)
    for index, samples in enumerate(lengths):
        put(tmp_path / f"in/{index}.wav", samples)
    # Its header claims a tenth of what it holds.
    put(tmp_path / "in/stale.wav", 20_000)
    stale = bytearray((tmp_path / "in/stale.wav").read_bytes())
    stale[40:44] = (4000).to_bytes(4, "little")
    (tmp_path / "in/stale.wav").write_bytes(stale)

    result = run("in", "out")

    assert result.status == 0
    assert len(result.shapes) < 65 and len(set(result.shapes)) <= 5
    assert sum(rows * samples for rows, samples in result.shapes) < 1.4 * lengths.sum()
    for index in range(len(lengths)):
        assert_halved(tmp_path / f"in/{index}.wav", tmp_path / f"out/{index}.wav")
    assert soundfile.info(tmp_path / "out/stale.wav").frames == 20_000


def test_one_file_that_breaks_the_model_does_not_fail_its_batch(run, tmp_path):
    for index in range(40):
        put(tmp_path / f"in/{index}.wav", 1000 + index)
    result = run("in", "out", lambda row: row * (np.nan if len(row) == 1007 else 0.5))
    assert result.lines[-1] == "enhancer: 39 enhanced, 0 already done, 1 failed"
    assert "7.wav" not in names(tmp_path / "out")


@pytest.mark.parametrize("output", ["a.wav", "./sub/../a.wav", "link.wav", "hard.wav", "."])
def test_an_input_is_never_overwritten(run, tmp_path, output):
    put(tmp_path / "a.wav")
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.wav").symlink_to("a.wav")
    (tmp_path / "hard.wav").hardlink_to(tmp_path / "a.wav")
    with pytest.raises(InputError, match="an input is never overwritten"):
        run("a.wav", output, overwrite=True)


def test_an_input_is_not_overwritten_through_a_folder_that_does_not_exist_yet(run, tmp_path):
    put(tmp_path / "in/a.wav")
    with pytest.raises(InputError, match="an input is never overwritten"):
        run("in/a.wav", "in/new/../a.wav", overwrite=True)
    with pytest.raises(InputError, match="an input is never overwritten"):
        run("in", "in/new/..", overwrite=True)


def test_one_files_output_never_replaces_another_input(run, tmp_path):
    put(tmp_path / "in/a.wav")
    put(tmp_path / "in/in/a.wav", 100)
    result = run("in", ".", overwrite=True)
    assert result.status == 1 and "in/a.wav is an input" in result.lines[0]
    assert_halved(tmp_path / "in/a.wav", tmp_path / "a.wav")


def test_two_inputs_never_share_an_output(run, tmp_path):
    put(tmp_path / "in/a.voc", 100)
    put(tmp_path / "in/a.voc.wav")
    put(tmp_path / "in/b.voc")
    result = run("in", "out", overwrite=True)
    assert result.lines[0] == "enhancer: in/a.voc: its output out/a.voc.wav is also that of in/a.voc.wav"
    assert_halved(tmp_path / "in/a.voc.wav", tmp_path / "out/a.voc.wav")
    assert_halved(tmp_path / "in/b.voc", tmp_path / "out/b.voc.wav")


@pytest.mark.parametrize(
    ("source", "output", "plot", "cause"),
    [
        ("missing.wav", "out.wav", None, "missing.wav: no such file"),
        ("in/a.wav", "taken.wav", None, "taken.wav: already exists; pass --overwrite"),
        ("in/a.wav", "out.wav", "taken.png", "taken.png: already exists"),
        ("in/a.wav", "out.xyz", None, "out.xyz: its suffix must be one of .wav"),
        ("in", "taken.wav", None, "must be a folder"),
        ("in", "in/", None, "is the input folder"),
        ("empty", "out", None, "holds no recordings"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(run, tmp_path, source, output, plot, cause):
    put(tmp_path / "in/a.wav")
    (tmp_path / "empty").mkdir()
    for name in ("taken.wav", "taken.png"):
        (tmp_path / name).write_text("kept")
    with pytest.raises(InputError, match=cause):
        run(source, output, plot=plot and tmp_path / plot)
    assert names(tmp_path) == ["in/a.wav", "taken.png", "taken.wav"]


@pytest.mark.parametrize("source", ["in", "in/a.wav"])
def test_an_interruption_leaves_no_partial_file_and_the_old_output(run, tmp_path, source):
    put(tmp_path / "in/a.wav", 100_000)
    put(tmp_path / "in/b.wav", 100_000)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.wav").write_text("old")
    calls = iter(range(8))

    def interrupted_midway(row):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return row

    with pytest.raises(KeyboardInterrupt):
        run(source, "out", interrupted_midway, overwrite=True)
    assert names(tmp_path / "out") == ["a.wav"]
    assert (tmp_path / "out/a.wav").read_text() == "old"


@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
)
def test_a_limit_of_zero_returns_the_very_samples(run, tmp_path, subtype):
    put(tmp_path / "a.wav", 30_000, channels=2, subtype=subtype)
    assert run("a.wav", "new/folder/", limit_db=0).status == 0
    assert soundfile.info("new/folder/a.wav").subtype == subtype
    np.testing.assert_array_equal(soundfile.read("new/folder/a.wav")[0], soundfile.read("a.wav")[0])


def test_odd_names_are_enhanced_and_shown_on_one_line(run, tmp_path):
    name = os.fsdecode(b"caf\xe9 $x^$ \x1b[2J\n.wav")
    put(tmp_path / "in" / name)
    (tmp_path / "in" / f"bad {name}").write_text("not audio")
    result = run("in", "out")
    assert len(result.lines) == 2 and "\x1b" not in result.lines[0]
    assert_halved(tmp_path / "in" / name, tmp_path / "out" / name)

    assert run(f"in/{name}", "one.m4a", plot=tmp_path / "plot.png").lines == []
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_shows_each_sound_at_its_time_and_pitch_however_long():
    picture = Spectrogram(16)
    time = np.arange(100_000)[:, None]
    audio = np.sin(2 * np.pi * np.where(time < 25_000, 2, 6) / 16 * time)
    assert sum(map(len, picture.watch(np.array_split(audio, 7)))) == len(audio)
    levels = picture.decibels()
    assert levels.shape[1] <= 2048
    assert np.mean(levels.argmax(0) == 2) == pytest.approx(0.25, abs=0.01)
    assert np.median(levels.max(0)) == pytest.approx(0, abs=0.1)


def test_a_terminal_gets_a_progress_bar(tmp_path, capsys, monkeypatch):
    put(tmp_path / "a.wav")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    console = Console([tmp_path / "a.wav"])
    console.progress(tmp_path / "a.wav", 0.5)
    console.say("redraws the bar")
    console.close()
    assert " 50%|" in capsys.readouterr().err
