import jax
import numpy as np
import pytest

from enhancer.registry import build


@pytest.fixture(scope="session")
def random_model():
    """Builds a jitted model whose weights are all random, so that no zero start hides a layer."""

    def make(architecture, config, scale=1.0):
        module = build(architecture, config)
        shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 640), np.float32), 16000))
        generator = np.random.default_rng(0)

        def draw(leaf):
            spread = scale / np.sqrt(np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.3
            return (spread * generator.standard_normal(leaf.shape)).astype(np.float32)

        variables = jax.tree.map(draw, shapes)
        apply = jax.jit(module.apply, static_argnums=2)
        return lambda waveform, rate, lengths=None: np.asarray(
            apply(variables, waveform.astype(np.float32), rate, lengths)
        )

    return make
