import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from fracfusion_jax.align_fusion import EfficientAlignFusion
from fracfusion_jax.pearson_fusion import PearsonChannelFusion
from fracfusion_jax.structure import FSCAM, PlainBlock, StructureAwareBlock
from signal_core.convolutions import FREQ, TIME, DenseTaps

rng = np.random.default_rng(0)
FIRST = rng.standard_normal((2, 9, 5, 8)).astype(np.float32) + 1
SECOND = (FIRST * np.linspace(-2, 2, 8) + rng.standard_normal(FIRST.shape)).astype(np.float32)


def run(module, *inputs):
    return jax.jit(module.init_with_output)(jax.random.key(0), *inputs)


def test_pcf_is_equations_3_to_7():
    expected = np.empty(FIRST.shape)
    for b, c in np.ndindex(2, 8):
        x1, x2 = FIRST[b, ..., c].astype(float), SECOND[b, ..., c].astype(float)
        weight = (np.corrcoef(x1.ravel(), x2.ravel())[0, 1] + 1) / 2
        expected[b, ..., c] = weight * x1 + (1 - weight) * x2
    np.testing.assert_allclose(run(PearsonChannelFusion(), FIRST, SECOND)[0], expected, atol=2e-4)


def test_eaf_is_equations_8_to_15():
    actual, variables = run(EfficientAlignFusion(), FIRST, SECOND)
    w = {name: np.asarray(layer["kernel"], float).T for name, layer in variables["params"].items()}
    x_s, x_a = (view.astype(float).transpose(0, 3, 2, 1) for view in (FIRST, SECOND))  # B x C x F x T

    def conv(weight, x):
        return np.einsum("oc,bcft->boft", weight, x)

    q, k, v = conv(w["query"], x_s).mean(2), conv(w["key"], x_a).mean(2), conv(w["value"], x_a).mean(2)
    attention = special.softmax(q.mT @ k / np.sqrt(2), axis=-1)
    aligned = conv(w["out"], np.repeat((attention @ v.mT).mT[:, :, None], 5, axis=2))
    gate = special.expit(
        conv(np.hstack([w["gate_stft"], w["gate_aligned"]]), np.concatenate([x_s, aligned], 1))
    )
    np.testing.assert_allclose(actual, (gate * x_s + (1 - gate) * aligned).transpose(0, 3, 2, 1), atol=1e-5)


@pytest.mark.parametrize(("axis", "shape", "dilation"), [(TIME, (3, 1), (2, 1)), (FREQ, (1, 3), (1, 2))])
def test_taps_are_convolutions(axis, shape, dilation):
    actual, variables = run(DenseTaps(6, axis, 2), FIRST)
    kernel = variables["params"]["kernel"].reshape(8, 3, 6).transpose(1, 0, 2).reshape(*shape, 8, 6)
    expected = jax.lax.conv_general_dilated(
        FIRST, kernel, (1, 1), "SAME", None, dilation, ("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_wide_plain_block_is_a_3_by_3_convolution_and_a_1_by_1():
    actual, variables = run(PlainBlock(2, width=6), FIRST)
    wide, narrow = (variables["params"][name]["kernel"] for name in ("Dense_0", "Dense_1"))
    normed = jax.nn.hard_swish(FIRST / np.sqrt(np.mean(FIRST**2, -1, keepdims=True)))
    hidden = jax.lax.conv_general_dilated(
        normed, wide.reshape(3, 3, 8, 6), (1, 1), "SAME", None, (2, 1), ("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(actual, FIRST + jax.nn.hard_swish(hidden) @ narrow, atol=1e-5)


@pytest.mark.parametrize(
    ("module", "views"),
    [(PearsonChannelFusion(), 2), (EfficientAlignFusion(), 2), (FSCAM(2), 1), (StructureAwareBlock(2, 6), 1)],
)
def test_each_block_works_alone_under_every_transformation(module, views):
    inputs = (FIRST, SECOND)[:views]
    expected, variables = run(module, *inputs)

    def apply(*inputs):
        return module.apply(variables, *inputs)

    rows = [view[:, None] for view in inputs]
    np.testing.assert_allclose(jax.jit(jax.vmap(apply))(*rows)[:, 0], expected, atol=1e-5)
    np.testing.assert_allclose(jax.pmap(apply)(*(row[:1] for row in rows))[0], expected[:1], atol=1e-5)
    gradient = jax.jit(jax.grad(lambda *x: jnp.sum(apply(*x) ** 2)))(*inputs)
    assert np.isfinite(gradient).all() and np.abs(gradient).max() > 0
