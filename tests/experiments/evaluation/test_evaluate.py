import csv
import json
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
import soundfile

from experiments.evaluation import evaluate, evaluate_rates
from experiments.evaluation.summary import summarise
from experiments.evaluation.systems import high_pass, open_systems
from experiments.tables import latex_table, markdown_table
from signal_core.errors import InputError

RATE = 16_000


def add_pair(root, name, snr_db=10.0, samples=RATE, channels=1, level=0.1):
    """Writes a warbling tone and the same in white noise at exactly `snr_db`."""
    time = np.arange(samples)[:, None] / RATE
    clean = np.sin(2 * np.pi * 700 * time + 40 * np.sin(9 * time)) * np.sin(6 * time + 1) * np.ones(channels)
    noise = np.random.default_rng(samples).standard_normal(clean.shape)
    noise *= np.linalg.norm(clean, axis=0) / np.linalg.norm(noise, axis=0).clip(1e-9) * 10 ** (-snr_db / 20)
    for side, audio in (("clean", clean), ("noisy", clean + noise)):
        path = root / side / f"{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, level * audio, RATE, "FLOAT")


@pytest.fixture
def root(tmp_path):
    for name, snr_db in (("a", 0), ("b.take2", 10), ("deep/a", 20)):
        add_pair(tmp_path, name, snr_db)
    return tmp_path


def run(root, systems=None, **options):
    options.setdefault("metrics", ["snr"])
    return evaluate(systems or {}, root / "noisy", root / "clean", root / "out", **options)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_models_and_folders_stand_beside_the_baselines(root):
    for name in ("a", "b.take2", "deep/a"):
        (root / "tool" / name).parent.mkdir(exist_ok=True)
        soundfile.write(
            root / "tool" / f"{name}.flac", soundfile.read(root / f"clean/{name}.wav")[0] / 2, RATE
        )
    result = run(root, {"mute": lambda audio, rate: audio.__imul__(0), "tool": root / "tool"})
    means = {system: result.mean(system, "snr") for system in result.summary["systems"]}
    assert means == pytest.approx({"noisy": 10, "highpass_60hz": 10, "mute": 0, "tool": 6.02}, abs=0.1)
    rows = read_rows(root / "out/scores.csv")
    noisy = {row["file"]: float(row["snr"]) for row in rows if row["system"] == "noisy"}
    assert noisy == pytest.approx({"a": 0, "b.take2": 10, "deep/a": 20}, abs=1e-4)
    assert json.loads((root / "out/summary.json").read_text()) == result.summary
    assert "| tool | 6.02 |" in (root / "out/table.md").read_text()
    assert r"tool & 6.02 \\" in (root / "out/table.tex").read_text()


def test_the_high_pass_removes_rumble_without_delay():
    time = np.arange(2 * RATE)[:, None] / RATE
    voice, rumble = np.sin(2 * np.pi * 300 * time), np.sin(2 * np.pi * 15 * time)
    assert np.abs(high_pass(voice + rumble, RATE) - voice)[2000:-2000].max() < 1e-3


def test_awkward_clips_are_listed_and_leave_the_means_alone(root):
    chosen = ["pesq", "csig", "stoi", "ssim"]
    before = run(root, metrics=chosen)
    add_pair(root, "silent", level=0)
    add_pair(root, "short", samples=160)
    add_pair(root, "empty", samples=0)
    after = run(root, metrics=chosen)
    assert after.summary["systems"] == before.summary["systems"]
    listed = {(entry["file"], entry["metric"]) for entry in after.summary["unscorable"]}
    assert listed == {(name, metric) for name in ("silent", "short", "empty") for metric in chosen}
    assert {row["pesq"] for row in read_rows(root / "out/scores.csv") if row["file"] == "silent"} == {""}
    assert "of 6 files: PESQ 3" in after.markdown()


def test_a_system_gains_nothing_by_failing_on_hard_clips():
    scores = {
        "easy": {"noisy": {"pesq": 3.0}, "quitter": {"pesq": 3.0}, "broken": {"pesq": "not finite"}},
        "hard": {"noisy": {"pesq": 1.0}, "quitter": {"pesq": "silent"}, "broken": {"pesq": "not finite"}},
    }
    means = {system: row["pesq"]["mean"] for system, row in summarise(scores, {})["systems"].items()}
    assert means == {"noisy": 3.0, "quitter": 3.0, "broken": None}


def test_intervals_match_the_normal_ones_and_differences_are_paired():
    random = np.random.default_rng(1)
    base, gain = random.normal(5, 4, 400), random.normal(0.1, 0.2, 400)
    scores = {str(i): {"noisy": {"snr": base[i]}, "ours": {"snr": base[i] + gain[i]}} for i in range(400)}
    summary = summarise(scores, {})
    for estimate, values in (
        (summary["systems"]["noisy"], base),
        (summary["differences"]["ours"]["noisy"], gain),
    ):
        error = values.std() / 20
        assert estimate["snr"]["ci95"] == pytest.approx(
            values.mean() + np.array([-1.96, 1.96]) * error, abs=error / 5
        )


@pytest.mark.parametrize(
    ("name", "shape", "rate", "message"),
    [
        ("extra.wav", (RATE,), RATE, "clean lacks extra"),
        ("a.flac", (RATE,), RATE, "differ only in suffix"),
        ("a.wav", (RATE - 1,), RATE, r"a.wav has 15999 samples but .*a.wav has 16000"),
        ("a.wav", (RATE,), 8000, r"a.wav has 8000 Hz"),
        ("a.wav", (RATE, 2), RATE, r"a.wav has 2 channels"),
    ],
)
def test_files_that_cannot_be_compared_are_named(root, name, shape, rate, message):
    soundfile.write(root / "noisy" / name, np.zeros(shape), rate)
    with pytest.raises(InputError, match=message):
        run(root)
    assert not (root / "out").exists()


def test_a_mixture_may_carry_its_snr_in_its_name(root):
    (root / "noisy/a.wav").rename(root / "noisy/a_-1.5dB.wav")
    assert list(run(root).scores) == ["a", "b.take2", "deep/a"]
    (root / "noisy/a_3dB.wav").hardlink_to(root / "noisy/a_-1.5dB.wav")
    with pytest.raises(InputError, match="lacks a_3dB"):
        run(root)


def test_lengths_are_fitted_only_on_request_and_on_record(root):
    soundfile.write(root / "noisy/a.wav", soundfile.read(root / "noisy/a.wav")[0][:-10], RATE)
    result = run(root, fit_lengths=True)
    assert result.scores["a"]["noisy"]["snr"] == pytest.approx(0, abs=0.01)
    assert [entry["file"] for entry in result.summary["data"]["fitted_lengths"]] == ["a"]
    with pytest.raises(InputError, match="short turned a of shape"):
        run(root, {"short": lambda audio, rate: audio[1:]}, fit_lengths=True)


def test_stereo_is_scored_over_the_channels_in_use(tmp_path):
    add_pair(tmp_path, "both", 7, channels=2)
    add_pair(tmp_path, "left", 7, channels=2, level=np.array([0.1, 0]))
    assert [clip["noisy"]["snr"] for clip in run(tmp_path).scores.values()] == pytest.approx([7, 7])


def test_the_fingerprint_follows_the_samples_not_the_container(root):
    def fingerprint():
        return evaluate({}, root / "noisy", root / "clean", metrics=["snr"]).summary["data"]["fingerprint"]

    first, audio = fingerprint(), soundfile.read(root / "noisy/a.wav")[0]
    (root / "noisy/a.wav").unlink()
    soundfile.write(root / "noisy/a.aiff", audio, RATE, "FLOAT")
    assert fingerprint() == first
    soundfile.write(root / "noisy/a.aiff", audio / 2, RATE, "FLOAT")
    assert fingerprint() != first


def test_conditions_from_a_spreadsheet(root):
    table = root / "conditions.csv"
    table.write_text(
        "File,Noise,snr_db\r\na.wav,café,10\r\nb.take2,bus,5.0\r\ndeep/a,bus,5\r\n,,\r\n", "utf-8-sig"
    )
    groups = run(root, conditions=table).summary["conditions"]
    means = {
        label: group["systems"]["noisy"]["snr"]
        for column in groups.values()
        for label, group in column.items()
    }
    assert list(means) == ["bus", "café", "5", "10"]
    assert list(means.values()) == pytest.approx([15, 0, 15, 0], abs=1e-4)
    for text, message in [
        ("file,noise\na,bus\n", "no row for b.take2, deep/a"),
        ("a,bus\n", "needs a header"),
        ("file,snr_db\na,loud\nb.take2,1\ndeep/a,1\n", "'loud'"),
        ("file,snr_db\na,1\na,2\n", "two values"),
    ]:
        table.write_text(text)
        with pytest.raises(InputError, match=message):
            run(root, conditions=table)


def test_names_stay_text_and_the_report_is_self_contained(tmp_path):
    names = ["=1+1", '<b id="x">bold & "quoted", too']
    for name in names:
        add_pair(tmp_path, name)
    run(tmp_path, {"<u>mine": lambda audio, rate: audio})
    assert {row["file"] for row in read_rows(tmp_path / "out/scores.csv")} == {"'=1+1", names[1]}
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes).get("src")))
    page.handle_data = lambda text: texts.append(text.strip())
    page.feed((tmp_path / "out/report.html").read_text())
    assert set(names) <= set(texts)
    assert not {"b", "u", "script", "link"} & {tag for tag, _ in tags}
    assert [source[:10] for _, source in tags if source] == ["data:image", "data:audio"] * 6
    assert r"| a\|b_c \<i> |" in markdown_table([["System"], ["a|b_c <i>"]])
    assert r"50\% a\_b \textbackslash{}x" in latex_table([["System"], [r"50% a_b \x"]])


def test_models_run_at_each_rate(root):
    seen = set()
    systems = {"spy": lambda audio, rate: seen.add((len(audio), rate)) or audio}
    results = evaluate_rates(
        systems, root / "noisy", root / "clean", root / "out", sample_rates=[8000, 48_000], metrics=["snr"]
    )
    assert seen == {(8000, 8000), (48_000, 48_000)}
    assert results[8000].mean("spy", "snr") == pytest.approx(13.2, abs=0.3)  # Half of the noise is gone.
    assert "| 48000 | spy |" in (root / "out/table.md").read_text()


def test_without_references_only_dnsmos_is_scored(tmp_path):
    add_pair(tmp_path, "a", samples=int(1.2 * RATE))
    result = evaluate({}, tmp_path / "noisy", output_dir=tmp_path / "out")
    assert result.summary["metrics"] == ["dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl"]
    assert 0.5 < result.mean("noisy", "dnsmos_ovrl") < 5
    with pytest.raises(InputError, match="pesq needs clean references"):
        evaluate({}, tmp_path / "noisy", metrics=["pesq"])


def test_systems_get_distinct_labels():
    assert list(open_systems(["none"], ["x/out", "y/out", "z/noisy", "best=w/out", "runs/lr=3"])) == [
        "x/out",
        "y/out",
        "z/noisy",
        "best",
        "lr=3",
    ]


def command(root, *flags):
    folders = [f"--{name}_dir={root / name}" for name in ("clean", "noisy", "output")]
    arguments = [sys.executable, "-m", "experiments.evaluate", "--model=none", *folders, *flags]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=200)


def test_the_command_in_worker_processes_gives_the_same_scores(root):
    finished = command(root, "--workers=2")
    assert finished.returncode == 0, finished.stderr
    expected = run(root, metrics=None, workers=1)
    assert expected.markdown() in finished.stdout
    assert read_rows(root / "output/scores.csv") == read_rows(root / "out/scores.csv")


@pytest.mark.parametrize(
    ("flag", "status"), [("--metrics=mos", 1), ("--sample_rate=16", 1), ("--sample_rate=16k", 2)]
)
def test_a_mistake_is_one_line(root, flag, status):
    finished = command(root, flag)
    assert (finished.returncode, len(finished.stderr.splitlines())) == (status, 1)


def test_scoring_does_not_import_jax():
    check = "import sys, experiments.evaluation.scoring; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], timeout=60).returncode == 0
