import json
import sys

import numpy as np
import onnx
import pytest

from experiments.benchmarks import gpu, inputs, peers, process, streaming
from experiments.benchmarks.plan import Plan
from experiments.benchmarks.run import benchmark
from experiments.benchmarks.targets import add_shares_of_ceiling, targets
from experiments.benchmarks.training import load_config
from signal_core.errors import InputError

TINY_CONFIG = """
from experiments.configs import synthetic

def get_config():
    config = synthetic.get_config()
    config.architecture = "fno"
    config.model = {"layers": 1, "modes": 4, "width": 4, "projection_width": 4}
    config.loss = {"waveform": 1.0}
    config.update(batch_size=2, loader="threads")
    config.optimizer.name = "adamw"
    return config
"""


@pytest.fixture
def config_file(tmp_path):
    (tmp_path / "tiny.py").write_text(TINY_CONFIG)
    return str(tmp_path / "tiny.py")


def test_targets_are_ratios_within_the_run():
    def row(section, case, subject="ours", **figures):
        return {"section": section, "subject": subject, "case": case, **figures}

    rows = [
        row("ceiling", "", gflops=320),
        row("size", "one chunk", flops_per_sample=10_000),
        row("peers", "60 s", "slow", rtf=0.1),
        row("peers", "60 s", "fast", rtf=0.006),
        row("python", "60 s", "another", rtf=1),
        row("python", "60 s", rtf=0.002),
        row("python", "60 s, 48 kHz stereo", rtf=0.006),
        row("command", "long file", rtf=0.0024),
        row("command", "1 s", seconds=1),
        row("command", "folder, second launch", seconds=7, audio_seconds=2000),
        row("memory", "shorter", peak_mb=400),
        row("memory", "longer", peak_mb=500),
        row("train", "with input", "config", audio_seconds_per_second=80),
        row("train", "its own figure", "fast", audio_seconds_per_second=40, peer="yes"),
    ]
    found = targets(rows, "ours", "config", Plan())
    assert [target["value"] for target in found] == pytest.approx([50, 3, 1.2, 1.5, 3, 80, 2, 500, 1.25])
    assert [target["met"] for target in found] == [True] * 4 + [False, True, False, True, False]
    assert targets(rows[:4], "ours", "config", Plan()) == []
    add_shares_of_ceiling(rows)
    assert rows[1]["ceiling_share"] == pytest.approx(0.25)


def test_a_failed_command_gives_its_last_words():
    with pytest.raises(process.Failed, match="status 1: no luck"):
        process.run_command([sys.executable, "-c", "raise SystemExit('well\\nno luck')"])


@pytest.mark.parametrize("shape", [[1, "samples"], ["samples"], [1, 1, 400]])
def test_a_peer_graph_gets_all_the_audio_in_its_own_shape(tmp_path, shape):
    source, target = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shape) for n in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["x"], ["y"])], "peer", [source], [target])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "peer.onnx")
    audio = np.arange(1000, dtype=np.float32)
    np.testing.assert_array_equal(
        peers.run_graph(str(tmp_path / "peer.onnx"), 1, audio).ravel()[:1000], -audio
    )


@pytest.mark.parametrize(("shape", "hop_ms"), [([1, 160], 10), ([1, 257, 1, 2], 16)])
def test_a_stateful_peer_is_timed_a_hop_at_a_time(tmp_path, shape, hop_ms):
    x, y, state, after = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, size)
        for name, size in zip("xyst", (shape, shape, [3], [3]), strict=True)
    )
    nodes = [onnx.helper.make_node("Neg", [given], [made]) for given, made in ("xy", "st")]
    graph = onnx.helper.make_graph(nodes, "peer", [x, state], [y, after])
    onnx.save(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]),
        tmp_path / "peer.onnx",
    )
    inputs.prepare(str(tmp_path), [], None, 1, [1])
    (row,) = streaming.hop_times({}, {"peer": str(tmp_path / "peer.onnx")}, str(tmp_path / "1.wav"))
    assert row["hop_ms"] == hop_ms and 0 < row["median_us"] <= row["worst_us"]


def test_a_config_takes_changes_and_needs_no_corpus():
    config = load_config(["fracfusion_fast", "batch_size=6", "data.seconds=2.0", "dtype=bfloat16"])
    assert (config.batch_size, config.dtype, config.data.kind, config.data.seconds) == (
        6,
        "bfloat16",
        "synthetic",
        2,
    )
    assert load_config(["fracfusion_fast", "data.root=corpus"]).data.kind == "mixture"
    assert load_config(["fno_paper:small"]).model.width < load_config(["fno_paper"]).model.width
    with pytest.raises(InputError, match="cannot apply batchsize=6"):
        load_config(["fracfusion_fast", "batchsize=6"])


def test_a_run_reports_what_it_measured_and_what_failed(tmp_path, config_file):
    plan = Plan(models=[config_file], extras={"good": ["echo", "hello"], "bad": ["false"]})
    results = benchmark(plan, ["python", "size", "extras"], tmp_path)
    assert json.loads((tmp_path / "benchmark.json").read_text()) == results
    assert [row.get("audio_seconds") for row in results["rows"]] == [None, 1, 60, 60]
    assert [target["name"] for target in results["targets"]] == ["48 kHz stereo, over 16 kHz mono"]
    assert results["extras"] == {"good": "hello\n"}
    assert "Failed: extras, bad: status 1" in (tmp_path / "benchmark.md").read_text()
    with pytest.raises(InputError, match="not gpus"):
        benchmark(plan, ["gpus"])


def test_the_device_section_on_the_default_device(tmp_path, config_file, monkeypatch):
    monkeypatch.setattr(gpu, "prepare_for_experiments", lambda: None)  # It would outlast the test.
    model = inputs.prepare(str(tmp_path), [config_file], None, 1, [1])["models"][0]["location"]
    rows = {row["case"]: row for row in gpu.measure(model, str(tmp_path / "1.wav"), [config_file], 0)}
    single, half = (
        rows[f"16 chunks on the device, {dtype}"]["agreement_db"] for dtype in ("float32", "bfloat16")
    )
    assert single > 50 and 15 < half < single
    for dtype in ("float32", "bfloat16"):
        row = rows[f"training, {dtype}, with input"]
        assert row["skipped_steps"] == 0
        assert row["audio_seconds_per_second"] * row["seconds"] == pytest.approx(2)  # Two clips of 1 s.
