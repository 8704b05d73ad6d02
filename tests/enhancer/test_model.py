"""`enhancer.load`, the cache and the command's process, on a small JAX model whose answer is known."""

import importlib.metadata
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import soundfile

import enhancer
from enhancer import registry
from enhancer.engine.program_cache import ProgramCache
from enhancer.saved.model_file import SavedModel, write_model_file

RATE = 8000

# The FFTs cancel. They are there to show that two can run at once.
SOURCE = """
import dataclasses
import flax.linen as nn
import jax.numpy as jnp
from signal_core.input_spec import InputSpec
from signal_core.waveform_model import WaveformModel

@dataclasses.dataclass(frozen=True)
class Config:
    domain: str = "speech"

class Gain(WaveformModel):
    config: Config

    @property
    def spec(self):
        if self.config.domain == "radio":
            return InputSpec("radio", 512, 16, complex_input=True)
        return InputSpec("speech", 1.2, 0.1)

    @nn.compact
    def __call__(self, waveform, sample_rate, lengths=None):
        same = jnp.fft.ifft(jnp.fft.fft(waveform))
        same = same if jnp.iscomplexobj(waveform) else same.real
        return self.param("gain", nn.initializers.ones, ()) * same  # EDIT
"""

LAUNCHER = """
import atexit, sys
from enhancer import __main__, registry
registry.ARCHITECTURES["gain"] = "gain_model:Gain"
atexit.register(lambda: print("flax" in sys.modules))
__main__.launch()
"""


def saved(gain=0.5, **config):
    return SavedModel("gain", config, {"gain": np.array(gain, np.float32)})


@pytest.fixture(autouse=True)
def gain_model(tmp_path, monkeypatch):
    (tmp_path / "gain_model.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("gain_model", None)
    monkeypatch.setitem(registry.ARCHITECTURES, "gain", "gain_model:Gain")
    monkeypatch.chdir(tmp_path)
    write_model_file(tmp_path / "half.safetensors", saved())


@pytest.fixture
def model():
    return enhancer.load("half.safetensors")


def tone(samples=12_000):
    return 0.8 * np.sin(np.pi / 2 * np.arange(samples) + 0.3)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int16, np.int32, ">i2"])
def test_arrays_come_back_with_their_shape_and_dtype(model, dtype):
    kind = np.dtype(dtype).kind
    scale = 1 if kind == "f" else 2 ** (8 * np.dtype(dtype).itemsize - 1)
    middle = 128 * (kind == "u")
    for audio in (tone(), tone()[:, None], np.stack([tone(), tone()[::-1]]).T):
        given = (audio * scale + middle).astype(dtype)
        given.flags.writeable = False
        result = model(given, RATE)
        assert (result.shape, result.dtype) == (given.shape, given.dtype)
        np.testing.assert_allclose((result.astype(float) - middle) / scale, audio / 2, atol=0.01)
        np.testing.assert_array_equal(model(given, RATE, limit_db=0), given)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_jax_array_comes_back_as_one(model, dtype):
    result = model(jnp.asarray(tone(), dtype), np.int64(RATE))
    assert isinstance(result, jax.Array) and result.dtype == dtype
    np.testing.assert_allclose(np.asarray(result, float), tone() / 2, atol=0.01)


def test_integers_are_scaled_down_rather_than_clipped():
    with pytest.warns(UserWarning, match="scaled down"):
        result = enhancer.Model(saved(gain=3))((tone() * 32767).astype(np.int16), RATE)
    np.testing.assert_allclose(result / 32767, tone() / tone().max(), atol=1e-3)


def test_a_nan_counts_as_zero(model):
    audio = tone()
    audio[[5, 7000]] = np.nan, np.inf
    with pytest.warns(UserWarning, match="2 NaN or infinite samples count as zero"):
        result = model(audio, RATE)
    np.testing.assert_array_equal(result, model(np.nan_to_num(audio, posinf=0), RATE))


@pytest.mark.parametrize("rate", [None, 2.4e9])
def test_a_radio_model_keeps_offset_and_phase_at_any_rate(rate):
    iq = (3e3 + 1e3 * np.exp(0.1j * np.arange(2000))).astype(np.complex64)
    np.testing.assert_allclose(enhancer.Model(saved(domain="radio"))(iq, rate), iq / 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros((2, 16000)), RATE, "looks transposed"),
        (np.zeros((1, 20)), RATE, "looks transposed"),
        (np.zeros((100, 33)), RATE, "33 channels; the limit is 32"),
        (np.zeros((1, 100, 2)), RATE, "not of shape"),
        (np.zeros(0), RATE, "no samples"),
        (np.zeros(9, complex), RATE, "complex"),
        ("noisy.wav", RATE, "must be numbers"),
        (np.zeros(9), None, "needs a sample rate"),
        (np.zeros(9), "16000", "one number"),
        *[(np.zeros(9), rate, "takes 8000 to 192000 Hz") for rate in (16, 7999, 192_001, -1, np.nan)],
    ],
)
def test_unusable_input_is_refused_with_the_reason(model, audio, rate, cause):
    with pytest.raises(enhancer.InputError, match=cause):
        model(audio, rate)


def test_a_negative_limit_is_refused(model):
    with pytest.raises(enhancer.InputError, match="0 dB or more"):
        model(tone(), RATE, limit_db=-12)


def test_weights_of_another_network_are_refused():
    with pytest.raises(enhancer.InputError, match="the weights do not fit 'gain'"):
        enhancer.Model(SavedModel("gain", {}, {"other": np.ones(1, np.float32)}))(tone(), RATE)


def test_the_module_works_inside_the_callers_own_program(model):
    gradient = jax.jit(jax.grad(lambda x: model.module.apply(model.variables, x, RATE).sum()))(
        jnp.ones((1, 8))
    )
    np.testing.assert_allclose(gradient, 0.5, rtol=1e-5)
    np.testing.assert_allclose(model(tone(), RATE), tone() / 2, atol=1e-3)
    with pytest.raises(enhancer.InputError, match=r"model\.module\.apply"):
        jax.jit(lambda x: model(x, RATE))(jnp.ones(8))


def test_two_programs_serve_every_length(model, monkeypatch):
    traced = []
    apply = type(model.module).apply
    monkeypatch.setattr(
        type(model.module),
        "apply",
        lambda *args, **method: traced.append(args[2].shape) or apply(*args, **method),
    )
    for samples in np.random.default_rng(0).integers(1, 50_000, 30):
        model(tone(samples), RATE)
    assert sorted(traced) == [(1, 3200), (1, 9600)]


def test_a_trace_is_reused_only_for_the_same_code_and_config(tmp_path):
    def fetch(model, fresh):
        return ProgramCache(tmp_path / "cache", model).get("program", lambda: fresh)

    assert fetch(saved(), b"first") == fetch(saved(gain=2), b"unused") == b"first"
    assert fetch(saved(domain="radio"), b"other config") == b"other config"
    (tmp_path / "gain_model.py").write_text(SOURCE.replace("# EDIT", "+ 1"))
    assert fetch(saved(), b"other code") == b"other code"


def launch(*arguments, cache="cache"):
    environment = {**os.environ, "ENHANCER_CACHE_DIR": cache}
    return subprocess.Popen(
        [sys.executable, "-c", LAUNCHER, *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def enhance_in_a_process(samples, gain, cache="cache"):
    """Checks the result, and returns whether Flax was imported."""
    soundfile.write("in.wav", tone(samples), RATE)
    write_model_file("model.safetensors", saved(gain))
    process = launch("in.wav", "-o", "out.wav", "--model", "model.safetensors", "--overwrite", cache=cache)
    output, errors = process.communicate(timeout=200)
    assert (process.returncode, errors) == (0, "")
    np.testing.assert_allclose(soundfile.read("out.wav")[0], gain * tone(samples), atol=1e-3)
    return output.strip() == "True"


def test_a_second_launch_neither_traces_nor_compiles_and_a_damaged_cache_heals(tmp_path):
    def entries():
        return {path: path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()}

    assert enhance_in_a_process(40_000, gain=0.5)
    first = entries()
    assert {path.parent.name for path in first} == {"facts", "compiled"}
    assert not enhance_in_a_process(800, gain=0.25)
    assert entries() == first

    for path in first:
        path.write_bytes(first[path][:100])
    assert enhance_in_a_process(4000, gain=0.5)
    assert all(len(content) > 100 for content in entries().values())


def test_a_cache_that_cannot_be_written_is_done_without():
    assert enhance_in_a_process(4000, gain=0.5, cache="half.safetensors/cache")


def test_being_terminated_leaves_no_partial_file(tmp_path):
    soundfile.write("in.wav", tone(600 * RATE), RATE)
    process = launch("in.wav", "-o", "out/clean.opus", "--model", "half.safetensors")
    while process.poll() is None and not list(tmp_path.glob("out/.*")):
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    _, errors = process.communicate(timeout=200)
    assert (process.returncode, errors) == (130, "enhancer: interrupted; no partial file was left\n")
    assert not list((tmp_path / "out").iterdir())


def test_a_pickled_model_works_in_a_spawned_pool_and_a_forked_one_is_told_why_not(model):
    expected = model(tone(), RATE)
    assert pickle.loads(pickle.dumps(model)) is pickle.loads(pickle.dumps(model))
    # The workers know only the architectures that come with the package.
    small = enhancer.load(Path(__file__).parent / "saved/format_1/model.safetensors")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply(small, (tone(), 16000)), small(tone(), 16000), atol=1e-6)
    with warnings.catch_warnings(action="ignore"):
        pool = multiprocessing.get_context("fork").Pool(1)
    with pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(model, (tone(), RATE)).get(60)
    np.testing.assert_array_equal(model(tone(), RATE), expected)


@pytest.mark.parametrize(
    "settings",
    [
        *({"chunk": value} for value in (7200, 0, -1, float("nan"), float("inf"), "long", None)),
        *({"context": 5.49}, {"context": -1}, {"hop": 1}, {"hop": 0}, {"dilations": [10**9]}),
        {"frame": 2**20, "band_sizes": [2**14], "band_counts": [32]},
    ],
    ids=str,
)
def test_absurd_settings_are_refused_at_once(settings):
    speech = enhancer.load("speech").saved
    with pytest.raises(enhancer.InputError):
        enhancer.Model(SavedModel(speech.architecture, speech.config | settings, speech.params))


def test_the_version_is_the_packages(command):
    assert command("--version").stdout == f"enhancer {importlib.metadata.version('fracfusion-jax')}\n"


def test_help_imports_nothing_heavy(command):
    result = command("--help", python=("-X", "importtime"))
    assert result.returncode == 0 and "--limit-db" in result.stdout
    assert not {"numpy", "jax", "av"} & set(result.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["-"], 2, "needs -o"),
        (["a.wav", "--bitrate", "192"], 2, "such as 192k"),
        (["a.wav", "-o", ""], 2, "cannot be empty"),
        (["a.wav", "-o", "b.wav", "--limit-db", "-3"], 2, "0 or more"),
        ([".", "-o", "b", "--plot", "p.png"], 2, "INPUT is a folder"),
        (["a.wav", "-o", "b.wav"], 1, "a.wav: no such file"),
        (["gain_model.py", "-o", "b.wav", "--model", "typo"], 1, "typo: no such model"),
    ],
)
def test_a_mistake_gets_one_line_and_its_status(command, arguments, status, cause):
    result = command(*arguments)
    assert result.returncode == status
    assert len(result.stderr.splitlines()) == 1 and cause in result.stderr
