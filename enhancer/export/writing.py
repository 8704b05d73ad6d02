"""Export: build the file, run it against JAX, and only then give it its name."""

import json
import os
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.export
import numpy as np
from jaxtyping import Float

from enhancer import registry
from enhancer.engine.checks import check_spec
from enhancer.engine.policy import policy_of
from enhancer.export.streaming import run_steps, step_graph
from enhancer.saved.model_file import SavedModel, as_variables, read_model_file, write_model_file
from signal_core.atomic import atomic_path
from signal_core.causal import CausalModel
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

TOLERANCE = 1e-4
DEFAULT_RATE = 16000

Waveforms = Float[np.ndarray, "batch samples"]
Enhance = Callable[[Any], Any]


class _Subject:
    """A saved model at one rate, as a function of the waveform alone."""

    def __init__(self, saved: SavedModel, sample_rate: int) -> None:
        self.saved = saved
        self.module = registry.build(saved.architecture, saved.config)
        self.spec: InputSpec = self.module.spec
        check_spec(self.spec)
        self.policy = policy_of(self.spec)
        self.sample_rate = self.policy.model_rate(sample_rate)
        self.chunk = self.spec.samples(self.spec.chunk, self.sample_rate)

    def __call__(self, waveform: Any) -> Any:
        return self.module.apply(as_variables(self.saved.params), waveform, self.sample_rate)

    def argument(self) -> jax.ShapeDtypeStruct:
        shape = f"batch, {'samples' if self.spec.any_length else self.chunk}"
        return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)

    def metadata(self) -> dict[str, str]:
        return {
            "architecture": self.saved.architecture,
            "sample_rate": str(self.sample_rate) if self.policy.audible else "any",
            "samples": "any" if self.spec.any_length else str(self.chunk),
            "chunk_samples": str(self.chunk),
            "context_samples": str(self.spec.samples(self.spec.context, self.sample_rate)),
            "provenance": json.dumps(self.saved.provenance, sort_keys=True),
        }


def _write_safetensors(subject: _Subject, path: Path) -> Enhance:
    write_model_file(path, subject.saved)
    return _jitted(_Subject(read_model_file(path), subject.sample_rate))


def _write_stablehlo(subject: _Subject, path: Path) -> Enhance:
    def enhance(waveform: Any) -> Any:
        if subject.spec.any_length:
            return subject(waveform)
        # Row by row, since a model that needs a concrete length may need a concrete batch too.
        return jax.lax.map(lambda row: subject(row[None])[0], waveform)

    # The format has no metadata but the function's name and the shape of its argument.
    if subject.policy.audible:
        enhance.__name__ = f"enhance_at_{subject.sample_rate}_hz"
    exported = jax.export.export(jax.jit(enhance), platforms=("cpu", "cuda", "tpu"))(subject.argument())
    path.write_bytes(exported.serialize())
    return jax.export.deserialize(bytearray(path.read_bytes())).call


def _onnx_session(subject: _Subject, path: Path, graph: Callable[[], bytes]) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime

        path.write_bytes(graph())
    except ImportError as error:
        raise InputError(f"ONNX export needs {error.name}: pip install 'fracfusion-jax[onnx]'") from error
    except NotImplementedError as error:
        raise _not_onnx(subject, f"it uses {error}") from error
    return onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])


def _not_onnx(subject: _Subject, reason: str) -> InputError:
    other = "--streaming or .stablehlo" if subject.spec.causal else ".stablehlo"
    return InputError(
        f"this {subject.saved.architecture} model cannot be written as ONNX: {reason}; use {other}"
    )


def _write_onnx(subject: _Subject, path: Path) -> Enhance:
    def graph() -> bytes:
        from enhancer.export.onnx_model import INPUT, OUTPUT, to_onnx

        return to_onnx(subject, {INPUT: subject.argument()}, [OUTPUT], subject.metadata()).SerializeToString()

    if subject.spec.onnx_obstacle:
        raise _not_onnx(subject, subject.spec.onnx_obstacle)
    session = _onnx_session(subject, path, graph)
    return lambda waveform: session.run(None, {session.get_inputs()[0].name: waveform})[0]


def _write_streaming(subject: _Subject, path: Path) -> Enhance:
    metadata = {name: text for name, text in subject.metadata().items() if not name.endswith("samples")}
    module = typing.cast(CausalModel, subject.module)
    session = _onnx_session(
        subject, path, lambda: step_graph(module, subject.saved.params, subject.sample_rate, metadata)
    )
    return lambda waveform: np.stack([run_steps(session, row) for row in waveform])


WRITERS = {".safetensors": _write_safetensors, ".stablehlo": _write_stablehlo, ".onnx": _write_onnx}


def _jitted(subject: _Subject) -> Enhance:
    """With the weights as arguments: large constants are slow to compile."""
    apply = jax.jit(subject.module.apply, static_argnums=2)
    return lambda waveform: apply(as_variables(subject.saved.params), waveform, subject.sample_rate)


def _probe(batch: int, samples: int, sample_rate: int) -> Waveforms:
    """A vowel-like sound in noise. Noise alone would come out near silence, which any graph can match."""
    generator = np.random.default_rng(samples + batch)
    time = np.arange(samples) / sample_rate
    phase = 2 * np.pi * (generator.uniform(110, 220, (batch, 1)) * time + np.sin(9 * time))
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 16)) * np.sin(8 * time) ** 2
    return (0.25 * voice + 0.02 * generator.standard_normal((batch, samples))).astype(np.float32)


def _largest_difference(subject: _Subject, written: Enhance) -> float:
    rate = subject.sample_rate if subject.policy.audible else DEFAULT_RATE
    lengths = (
        (rate * (1 + 4 * subject.spec.causal) + 17, rate // 3)
        if subject.spec.any_length
        else (subject.chunk, subject.chunk)
    )
    reference, differences = _jitted(subject), []
    for batch, samples in enumerate(lengths, start=1):
        waveform = _probe(batch, samples, rate)
        expected, found = np.asarray(reference(waveform)), np.asarray(written(waveform))
        differences.append(np.abs(found - expected).max() if found.shape == expected.shape else np.inf)
    return float(np.max(differences))


def export(
    saved: SavedModel,
    path: str | os.PathLike[str],
    sample_rate: int = DEFAULT_RATE,
    overwrite: bool = False,
    streaming: bool = False,
) -> float:
    """Writes `saved` in the format that the suffix names. Returns its largest difference from JAX.

    A graph is built for one `sample_rate`, which a radio model and a model file ignore. If the file differs
    from JAX by more than `TOLERANCE`, InputError is raised and `path` is left as it was. A `streaming`
    graph takes one hop and a state.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: the suffix must be one of {', '.join(WRITERS)}")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists; use --overwrite to replace it")
    subject = _Subject(saved, sample_rate)
    if streaming and not (subject.spec.causal and path.suffix.lower() == ".onnx"):
        raise InputError("a streaming graph is an .onnx file of a causal model, such as speech_live")
    write = _write_streaming if streaming else WRITERS[path.suffix.lower()]
    try:
        # On the CPU, because a GPU's default matrix products are coarser than the tolerance.
        with atomic_path(path) as partial, jax.default_device(jax.devices("cpu")[0]):
            difference = _largest_difference(subject, write(subject, partial))
            if not difference <= TOLERANCE:
                raise InputError(f"{path}: not written, as it differs from JAX by {difference:.1e}")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    return difference
