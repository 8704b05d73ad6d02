"""The measurements behind the paper's tables and figures."""

import dataclasses
import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import soundfile

from data_pipelines.speech.mixture import make_source
from enhancer.model import Model
from experiments.benchmarks.timing import time_calls
from experiments.evaluation import evaluate
from experiments.evaluation.clips import CLEAN, NOISY, pair_files

NATIVE_RATE, UNSEEN_RATE = RATES = (16000, 44100)
CHUNK_SECONDS = 2
_TIMED_SECONDS = 20


@dataclasses.dataclass(frozen=True)
class Scores:
    """`means[rate][system][metric]` over `files` files. None where no file could be scored."""

    files: int
    means: dict[int, dict[str, dict[str, float | None]]]


def _one_chunk(model: Model) -> Any:
    """Lowered for the CPU, where no vendor kernel hides its operations from XLA."""
    apply = jax.jit(functools.partial(model.module.apply, sample_rate=NATIVE_RATE))
    with jax.default_device(jax.devices("cpu")[0]):
        return apply.lower(model.variables, np.zeros((1, CHUNK_SECONDS * NATIVE_RATE), np.float32))


def gmacs(model: Model) -> float:
    """Billions of multiply-adds for one chunk at 16 kHz: half of XLA's count of floating-point operations."""
    return _one_chunk(model).cost_analysis()["flops"] / 2e9


def megabytes(model: Model) -> float:
    """The weights and every buffer that one chunk at 16 kHz needs."""
    plan = _one_chunk(model).compile().memory_analysis()
    return (plan.argument_size_in_bytes + plan.temp_size_in_bytes + plan.output_size_in_bytes) / 1e6


def untabulated(models: Mapping[str, Model]) -> dict[str, Model]:
    """Each tabulated FNO's weights, computed at every sample as the paper does."""
    return {
        f"{label}, every sample": Model(dataclasses.replace(saved, config={**saved.config, "tabulated": 0}))
        for label, model in models.items()
        if (saved := model.saved).architecture == "fno" and saved.config.get("tabulated")
    }


def cost(model: Model) -> dict[str, float]:
    """The real-time factor is warm, at 16 kHz, on this machine."""
    audio = np.random.default_rng(0).standard_normal(_TIMED_SECONDS * NATIVE_RATE, np.float32)
    return {
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(model.params)),
        "gmacs": gmacs(model),
        "megabytes": megabytes(model),
        "rtf": time_calls(lambda: model(audio, NATIVE_RATE))["seconds"] / _TIMED_SECONDS,
    }


def score(
    models: Mapping[str, Model], clean_dir: Path, noisy_dir: Path, metrics: Sequence[str], every: int = 1
) -> Scores:
    """Means at both rates, over each `every`th file in order of name."""
    clips = pair_files({CLEAN: clean_dir, NOISY: noisy_dir})[::every]
    means = {}
    with tempfile.TemporaryDirectory() as chosen:
        for clip in clips:
            for role, path in clip.paths.items():
                link = Path(chosen, role, clip.name + path.suffix)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path.absolute())
        for rate in RATES:
            result = evaluate(
                models, Path(chosen, NOISY), Path(chosen, CLEAN), metrics=metrics, sample_rate=rate
            )
            means[rate] = {
                system: {metric: estimate["mean"] for metric, estimate in row.items()}
                for system, row in result.summary["systems"].items()
            }
    return Scores(len(clips), means)


def score_in_domain(models: Mapping[str, Model], count: int, **corpus: Any) -> Scores:
    """Scores on validation speakers and noise, mixed as the paper mixes its training data."""
    source = make_source(
        "valid", NATIVE_RATE, seconds=CHUNK_SECONDS, snr_db=(-5, 15), augment=False, **corpus
    )
    # Not the trainer's validation seed, so these are not the examples that chose a checkpoint.
    pair = jax.jit(source.render)(source.draw(1, np.arange(count)))
    with tempfile.TemporaryDirectory() as folder:
        for role, rows in ((CLEAN, pair.clean), (NOISY, pair.noisy)):
            Path(folder, role).mkdir()
            for index, row in enumerate(np.asarray(rows)):
                soundfile.write(Path(folder, role, f"{index:05}.wav"), row, NATIVE_RATE, "FLOAT")
        return score(models, Path(folder, CLEAN), Path(folder, NOISY), ("si_sdr", "pesq"))
