import contextlib

import jax
import numpy as np
import pytest

from signal_core import shortcuts
from signal_core.depthwise import cross


def grouped_convolution(features, along_time, along_freq, dilation):
    kernel = jax.numpy.zeros((3, 3, features.shape[-1])).at[:, 1].add(along_time).at[1].add(along_freq)
    return jax.lax.conv_general_dilated(
        features,
        kernel[:, :, None],
        (1, 1),
        "SAME",
        rhs_dilation=(dilation, 1),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=features.shape[-1],
    )


@pytest.mark.parametrize(("frames", "dilation"), [(16, 1), (7, 3), (4, 8)])
@pytest.mark.parametrize("context", [contextlib.nullcontext, shortcuts.taken])
def test_the_cross_and_its_gradients_are_those_of_a_grouped_convolution(frames, dilation, context):
    random = np.random.default_rng(frames)
    features, slope = random.standard_normal((2, 2, frames, 5, 4), np.float32)
    taps = random.standard_normal((2, 3, 4), np.float32)

    def with_gradients(convolve):
        result, back = jax.vjp(lambda *given: convolve(*given, dilation), features, *taps)
        return result, *back(slope)

    with context():
        actual = jax.jit(lambda: with_gradients(cross))()
    for ours, expected in zip(actual, jax.jit(lambda: with_gradients(grouped_convolution))(), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5)
