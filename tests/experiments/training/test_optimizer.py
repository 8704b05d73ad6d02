import jax
import numpy as np
import optax
import pytest

from experiments.configs.base import base_config
from experiments.training.optimizer import learning_rate, make_optimizer


def rates(steps, total, **settings):
    config = base_config()
    config.update(batch_size=4, epoch_examples=11_572)
    config.optimizer.update(learning_rate=2.0, **settings)
    return np.asarray(learning_rate(config, np.asarray(steps), total))


def test_trapezoid_warms_up_holds_and_decays():
    found = rates([0, 4, 9, 50, 80, 90, 99], 100, warmup_steps=10, decay_fraction=0.2)
    np.testing.assert_allclose(found, [0.2, 1, 2, 2, 2, 1, 0.1], rtol=1e-6)


def test_cosine_matches_optax_after_the_warm_up():
    found = rates(np.arange(10, 100), 100, schedule="cosine", warmup_steps=10, final_scale=0.1)
    np.testing.assert_allclose(found, optax.cosine_decay_schedule(2.0, 90, 0.1)(np.arange(90)), rtol=1e-5)


def test_constant_ignores_the_total():
    np.testing.assert_array_equal(rates([0, 99], 100, schedule="constant", warmup_steps=0), [2, 2])


def test_step_halves_every_thirty_epochs():
    boundary = 30 * 11_572 // 4
    found = rates([0, boundary - 1, boundary, 3 * boundary], 10**6, schedule="step", warmup_steps=0)
    np.testing.assert_array_equal(found, [2, 2, 1, 0.25])


def updates(gradients, params, **settings):
    config = base_config().optimizer
    config.update(settings)
    optimizer = make_optimizer(config)
    state, update = optimizer.init(params), jax.jit(optimizer.update)
    for gradient in gradients:
        result, state = update(gradient, state, params)
    return result


def test_muon_orthogonalises_flattened_kernels_and_leaves_the_rest_to_adam():
    random = np.random.default_rng(0)
    gradient = {name: random.standard_normal((3, 3, 4, 8), np.float32) for name in ("kernel", "weights")}
    gradient["kernel"] *= np.logspace(0, 1.3, 8, dtype=np.float32)
    found = updates([gradient], gradient, name="muon", weight_decay=0.0)
    singular = np.linalg.svd(found["kernel"].reshape(36, 8), compute_uv=False)
    assert singular.max() / singular.min() < 2
    assert np.sqrt(np.mean(found["kernel"] ** 2)) == pytest.approx(0.2, rel=0.3)
    np.testing.assert_allclose(
        found["weights"] / np.sign(gradient["weights"]), found["weights"].min(), rtol=1e-2
    )


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_weight_decay_spares_scalars_and_biases(name):
    params = {"kernel": np.ones((2, 2), np.float32), "bias": np.ones(2, np.float32), "order": np.float32(1)}
    found = updates([jax.tree.map(np.zeros_like, params)], params, name=name, weight_decay=0.25)
    assert jax.tree.map(lambda leaf: float(leaf.mean()), found) == {"kernel": -0.25, "bias": 0, "order": 0}


def test_clipping_treats_a_spike_like_a_gradient_at_the_limit():
    spike, limit = (
        updates(np.float32([[size], [-1]]), np.zeros(1, np.float32), clip_norm=2.0) for size in (1e6, 2)
    )
    np.testing.assert_allclose(spike, limit, rtol=1e-5)
