import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.training.accumulation import mean_over_parts

ROWS = np.random.default_rng(0).standard_normal((4, 9), np.float32)


def convolved(rows, _number):
    return jnp.mean(jax.jit(jax.vmap(lambda row: jnp.convolve(row, row[:3])))(rows) ** 2)


def squared(rows, _number):
    return jnp.mean(rows**2)


@pytest.mark.parametrize("fewest", [1, 2])
@pytest.mark.parametrize(("function", "loops"), [(squared, True), (convolved, False)])
def test_parts_give_the_whole_mean_and_a_convolution_stays_out_of_a_loop(function, loops, fewest):
    program = jax.jit(lambda rows: mean_over_parts(function, rows, 4, fewest))
    np.testing.assert_allclose(program(ROWS), function(ROWS, 0), rtol=1e-5)
    assert ("stablehlo.while" in program.lower(ROWS).as_text()) == (loops or jax.default_backend() != "cpu")
