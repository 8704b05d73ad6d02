"""Inference and training on an accelerator in both precisions, and their agreement with the CPU."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import soundfile

import enhancer
from enhancer import registry
from enhancer.process import prepare_for_experiments
from experiments.benchmarks.timing import Row, time_calls
from experiments.benchmarks.training import Trial, load_config
from signal_core.metrics import snr

_PRECISIONS = ("float32", "bfloat16")
_BATCH = 16


def device_name() -> str | None:
    """The default device, unless it is the CPU."""
    device = jax.devices()[0]
    return None if device.platform == "cpu" else device.device_kind


def measure(model: str, file: str, config: list[str], seconds: float) -> list[Row]:
    """Compiles everything at once, since that takes longest, and then times one thing at a time."""
    prepare_for_experiments()
    loaded = enhancer.load(model)
    audio, rate = soundfile.read(file, dtype="float32")
    chunks = np.resize(audio, (_BATCH, loaded.spec.samples(loaded.spec.chunk, rate)))

    def program(dtype: str, batch: np.ndarray, device: jax.Device) -> Callable[[], jax.Array]:
        module = registry.build(loaded.saved.architecture, loaded.saved.config, dtype)
        arguments = jax.device_put((loaded.variables, batch), device)
        compiled = jax.jit(module.apply, static_argnums=2).lower(*arguments, rate).compile()
        return lambda: compiled(*arguments).block_until_ready()

    with ThreadPoolExecutor(2 + 2 * len(_PRECISIONS)) as pool:
        trials = {d: pool.submit(Trial, load_config([*config, f"dtype={d}"])) for d in _PRECISIONS if config}
        programs = {dtype: pool.submit(program, dtype, chunks, jax.devices()[0]) for dtype in _PRECISIONS}
        on_cpu = pool.submit(program, "float32", chunks[:1], jax.devices("cpu")[0])
        pool.submit(loaded, audio, rate)

    expected = np.asarray(on_cpu.result()())[0]
    rows: list[Row] = [
        {
            "case": "model(audio, rate), float32",
            "seconds": time_calls(lambda: loaded(audio, rate))["seconds"],
            "audio_seconds": len(audio) / rate,
        }
    ]
    for dtype, future in programs.items():
        run = future.result()
        rows.append(
            {
                "case": f"{_BATCH} chunks on the device, {dtype}",
                "seconds": time_calls(run)["seconds"],
                "audio_seconds": chunks.size / rate,
                "agreement_db": snr(expected, np.asarray(run())[0]),
            }
        )
    for dtype, built in trials.items():
        with built.result() as trial:
            rows += [row | {"case": f"training, {dtype}, {row['case']}"} for row in trial.measure(seconds)]
    return rows
