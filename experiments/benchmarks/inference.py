"""The Python interface, and the arithmetic that a model asks of the machine."""

import jax
import jax.numpy as jnp
import numpy as np
import soundfile

import enhancer
from experiments.benchmarks.timing import Row, time_calls

_RATE = 16_000


def matrix_ceiling(size: int = 2048) -> list[Row]:
    matrix = jax.random.normal(jax.random.key(0), (size, size))
    product = jax.jit(jnp.matmul)
    seconds = time_calls(lambda: product(matrix, matrix).block_until_ready())["seconds"]
    return [{"case": f"float32, {size} x {size}", "gflops": 2 * size**3 / seconds / 1e9}]


def python_calls(model: str, files: dict[str, str]) -> list[Row]:
    """Times `model(audio, rate)` on each file. A radio model takes a file's samples as its signal."""
    loaded = enhancer.load(model)
    rows: list[Row] = []
    for case, path in files.items():
        audio, rate = soundfile.read(path, dtype="float32")
        figures = time_calls(lambda: loaded(audio, rate))  # noqa: B023  (It is called at once.)
        rows.append({"case": case, **figures, "audio_seconds": len(audio) / rate})
    return rows


def size(model: str) -> list[Row]:
    """Parameters, and XLA's count of one chunk's operations before it optimises them."""
    loaded = enhancer.load(model)
    samples = loaded.spec.samples(loaded.spec.chunk, _RATE)
    apply = jax.jit(loaded.module.apply, static_argnums=2)
    cost = apply.lower(loaded.variables, np.zeros((1, samples), np.float32), _RATE).cost_analysis()
    assert cost is not None  # The CPU backend always has one.
    return [
        {
            "case": "one chunk",
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(loaded.params)),
            "flops_per_sample": cost["flops"] / samples,
        }
    ]
