import jax
import numpy as np
import optax
import pytest

from experiments.configs.base import base_config
from experiments.training.optimizer import learning_rate, make_optimizer
from experiments.training.packing import Packing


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
    packing = Packing(params, stack_kernels=config.name == "muon")
    state, update = optimizer.init(packing.pack(params)), jax.jit(optimizer.update)
    for gradient in gradients:
        result, state = update(packing.pack(gradient), state, packing.pack(params))
    return packing.unpack(result)


def random_tree(seed):
    random = np.random.default_rng(seed)
    shapes = {"a": (3, 2, 4), "b": (6, 4), "c": (4, 6), "d": (6, 4)}
    return {
        name: {
            "kernel": random.standard_normal(shape, np.float32),
            "bias": random.random(shape[-1], np.float32),
        }
        for name, shape in shapes.items()
    }


@pytest.mark.parametrize("stack_kernels", [False, True])
def test_packing_loses_nothing(stack_kernels):
    tree = random_tree(0) | {"order": np.float32(0.5)}
    packing = Packing(tree, stack_kernels)
    assert len(packing.pack(tree)) == 2 + stack_kernels
    jax.tree.map(np.testing.assert_array_equal, packing.unpack(packing.pack(tree)), tree)


def test_stacked_muon_matches_optax_on_each_kernel_alone():
    params, *gradients = map(random_tree, range(3))
    found = updates(gradients, params, name="muon", clip_norm=0.0)
    reference = optax.contrib.muon(1.0, weight_decay=0.01, consistent_rms=0.2)
    update = jax.jit(reference.update)
    for name, layer in params.items():
        kernel = layer["kernel"].reshape(-1, layer["kernel"].shape[-1])
        state = reference.init(kernel)
        for gradient in gradients:
            expected, state = update(gradient[name]["kernel"].reshape(kernel.shape), state, kernel)
        np.testing.assert_allclose(found[name]["kernel"].reshape(kernel.shape), expected, atol=1e-4)


def test_muon_orthogonalises_flattened_kernels_and_leaves_the_rest_to_adam():
    random = np.random.default_rng(0)
    gradient = {name: random.standard_normal((3, 3, 4, 8), np.float32) for name in ("kernel", "weights")}
    gradient["kernel"] *= np.logspace(0, 1.3, 8, dtype=np.float32)
    found = updates([gradient], gradient, name="muon", weight_decay=0.0)
    singular = np.linalg.svd(found["kernel"].reshape(36, 8), compute_uv=False)
    assert singular.max() / singular.min() < 2
    assert np.sqrt(np.mean(found["kernel"] ** 2)) == pytest.approx(0.2, rel=0.3)
    np.testing.assert_allclose(found["weights"], -np.sign(gradient["weights"]), rtol=1e-2)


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
