import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
import soundfile
from jax import lax

from enhancer import registry
from enhancer.export import export, onnx_rules
from enhancer.export.onnx_model import to_onnx
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import SavedModel, read_model_file
from signal_core.errors import InputError
from signal_core.metrics import snr

TINY = {
    "fno": {"layers": 1, "modes": 4, "width": 4, "projection_width": 4, "seconds": 0.25},
    "wave_u_net": {"levels": 2, "growth": 2},
    "windowed_fno": {"group_width": 4, "width": 4, "full_band_width": 8, "dilations": [2]},
    "fracfusion": {"widths": [4], "dilations": [2], "band_sizes": [32], "band_counts": [8]},
}


def tiny(architecture, **changes):
    config = TINY[architecture] | changes
    module = registry.build(architecture, config)
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 4000), np.float32), 16000))
    generator = np.random.default_rng(0)
    params = jax.tree.map(
        lambda leaf: np.asarray(generator.normal(0, 0.1, leaf.shape), np.float32), shapes["params"]
    )
    return SavedModel(architecture, config, params, {"steps": 7})


def applied(saved, waveform, rate):
    apply = jax.jit(registry.build(saved.architecture, saved.config).apply, static_argnums=2)
    return apply({"params": saved.params}, waveform, rate)


def noise(*shape):
    return np.random.default_rng(1).normal(0, 0.1, shape).astype(np.float32)


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize("architecture", ["wave_u_net", "windowed_fno", "fracfusion"])
def test_onnx_takes_any_batch_and_length_at_its_rate(tmp_path, architecture):
    saved = tiny(architecture)
    assert export(saved, tmp_path / "model.onnx", 22050) < 1e-5
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert (metadata["sample_rate"], metadata["samples"]) == ("22050", "any")
    assert json.loads(metadata["provenance"]) == {"steps": 7}
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == ["batch", "samples"]
    for shape in ((1, 1), (3, 441), (1, 442)):
        (output,) = session.run(None, {"noisy": noise(*shape)})
        assert output.shape == shape and np.isfinite(output).all()
    assert not session.run(None, {"noisy": np.zeros((1, 999), np.float32)})[0].any()


@pytest.mark.parametrize("tabulated", [0, 4])
def test_a_fixed_length_is_declared(tmp_path, tabulated):
    assert export(tiny("fno", tabulated=tabulated), tmp_path / "model.onnx", 44100) < 1e-4
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map["samples"] == "11025"
    assert session.get_inputs()[0].shape == ["batch", 11025]


@pytest.mark.parametrize(("architecture", "samples"), [("fno", 2000), ("wave_u_net", 777)])
def test_stablehlo_runs_and_names_its_rate(tmp_path, architecture, samples):
    saved, waveform = tiny(architecture), noise(3, samples)
    export(saved, tmp_path / "model.stablehlo", 8000)
    program = jax.export.deserialize(bytearray((tmp_path / "model.stablehlo").read_bytes()))
    assert program.fun_name == "enhance_at_8000_hz"
    np.testing.assert_allclose(program.call(waveform), applied(saved, waveform, 8000), atol=1e-6)


def test_a_model_file_keeps_the_weights(tmp_path):
    saved = tiny("fno")
    assert export(saved, tmp_path / "model.safetensors") == 0
    jax.tree.map(
        np.testing.assert_array_equal, read_model_file(tmp_path / "model.safetensors").params, saved.params
    )


@pytest.mark.parametrize(
    ("name", "rate", "changes", "reason"),
    [
        ("model.onnx", 16000, {"transform": "fft"}, "whole-segment FFTs"),
        ("model.tflite", 16000, {}, "suffix"),
        ("model.onnx", 16, {}, "sample rate"),
    ],
)
def test_a_refusal_gives_its_reason_and_leaves_no_file(tmp_path, name, rate, changes, reason):
    with pytest.raises(InputError, match=reason):
        export(tiny("fno", **changes), tmp_path / name, rate)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wrong", ["Cos", "Log"])
def test_a_wrong_graph_is_caught_and_the_old_file_survives(tmp_path, monkeypatch, wrong):
    monkeypatch.setitem(onnx_rules.RULES, "erf", lambda graph, _, x: graph.node(wrong, x))
    path = tmp_path / "model.onnx"
    path.write_text("old")
    with pytest.raises(InputError, match="already exists"):
        export(tiny("fno"), path)
    with pytest.raises(InputError, match="differs from JAX"):
        export(tiny("fno"), path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:, -3:] + x[:, :3] ** -2,
        lambda x: x[:, ::2],
        lambda x: jax.lax.dynamic_slice(jax.device_put(x), (0, jnp.argmax(x[0]) + 2), (1, 3)),
        lambda x: x[:, :3][:, np.array([[2, 0], [1, 1]], np.int32)],
        lambda x: x * ((jnp.arange(x.shape[1]) - 5) // 3 % 4),
        lambda x: jnp.einsum("bi,bj->jbi", x, jax.nn.softmax(x)),
        lambda x: jnp.stack(jnp.split(jnp.hstack([x, -x]), 2, 1), 1).argmax(1) * 1.0,
        lambda x: jnp.pad(x, ((1, 0), (0, x.shape[1] % 4))),
        lambda x: lax.conv(x[:, None], np.ones((2, 1, 3), np.float32), (2,), "VALID"),
    ],
)
def test_the_onnx_rules_agree_with_jax(function):
    shape = jax.export.symbolic_shape("batch, samples", constraints=["samples >= 3"])
    model = to_onnx(function, {"noisy": jax.ShapeDtypeStruct(shape, np.float32)}, ["enhanced"], {})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (output,) = session.run(None, {"noisy": noise(2, 11)})
    np.testing.assert_allclose(output, jax.jit(function)(noise(2, 11)), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("function", "reason"), [(jnp.sort, "sort"), (lambda x: jnp.fft.rfft(x).real, "complex")]
)
def test_an_operation_with_no_rule_is_named(function, reason):
    with pytest.raises(NotImplementedError, match=reason):
        to_onnx(function, {"noisy": jax.ShapeDtypeStruct((1, 8), np.float32)}, ["enhanced"], {})


def test_the_radio_model_exports_to_stablehlo_but_not_onnx(tmp_path):
    with pytest.raises(InputError, match="cannot be written as ONNX"):
        export(open_model("em"), tmp_path / "em.onnx")
    assert export(open_model("em"), tmp_path / "em.stablehlo") <= 1e-4


ALONE = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.save(sys.argv[3], session.run(None, {"noisy": numpy.load(sys.argv[2])[None]})[0][0])
assert not {"jax", "flax", "onnx", "enhancer", "signal_core"} & set(sys.modules)
"""


def test_speech_onnx_runs_on_onnxruntime_alone_and_agrees_with_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("ENHANCER_CACHE_DIR", str(tmp_path / "cache"))
    time = np.arange(48000) / 16000
    voice = sum(np.sin(2 * np.pi * k * (140 * time + np.sin(7 * time))) / k for k in range(1, 20))
    noisy = (0.2 * voice * np.sin(6 * time) ** 2 + 0.2 * noise(48000)).astype(np.float32)
    soundfile.write(tmp_path / "noisy.wav", noisy, 16000, "FLOAT")
    np.save(tmp_path / "noisy.npy", noisy)
    for arguments in (
        ("-m", "experiments.export", "--model=speech", f"--output={tmp_path}/speech.onnx"),
        ("-c", ALONE, tmp_path / "speech.onnx", tmp_path / "noisy.npy", tmp_path / "onnx.npy"),
        ("-m", "enhancer", tmp_path / "noisy.wav", "-o", tmp_path / "command.wav"),
    ):
        result = python(*arguments)
        assert result.returncode == 0, result.stderr
    assert snr(soundfile.read(tmp_path / "command.wav")[0], np.load(tmp_path / "onnx.npy")) > 40


def test_the_script_reports_a_mistake_in_one_line(tmp_path):
    result = python("-m", "experiments.export", "--model=missing", f"--output={tmp_path}/model.onnx")
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "missing" in result.stderr
