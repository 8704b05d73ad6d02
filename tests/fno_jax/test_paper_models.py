import jax
import numpy as np
import pytest
from scipy.special import erf

from enhancer.registry import build
from fno_jax.wave_u_net import interpolate
from signal_core.errors import InputError

TINY_FNO = {"layers": 2, "modes": 4, "width": 6, "projection_width": 5}
TINY_WAVE_U_NET = {"levels": 3, "growth": 3}


@pytest.mark.parametrize(("architecture", "millions"), [("fno", 65.6), ("wave_u_net", 15.8)])
def test_the_defaults_have_the_papers_size(architecture, millions):
    module = build(architecture, {})
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), np.zeros((1, 32000), np.float32), 16000))
    assert round(sum(leaf.size for leaf in jax.tree.leaves(shapes)) / 1e6, 1) == millions


@pytest.mark.parametrize("coordinates", [True, False])
def test_the_fno_follows_equations_1_and_2(coordinates):
    module = build("fno", {**TINY_FNO, "coordinates": coordinates})
    waveform = 0.1 * np.random.default_rng(0).standard_normal(101).astype(np.float32)
    output, variables = jax.jit(lambda x: module.init_with_output(jax.random.key(0), x, 16000))(
        waveform[None]
    )
    params = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), variables["params"])

    def dense(layer, v):
        return v @ layer["kernel"] + layer["bias"]

    def gelu(v):
        return v * (1 + erf(v / np.sqrt(2))) / 2

    level = np.sqrt(np.mean(waveform**2))
    v = dense(params["lift"], np.stack([waveform / level, np.linspace(0, 1, 101)][: 1 + coordinates], -1))
    for layer in (params["layer_0"], params["layer_1"]):
        kernel = layer["spectral"]["weights"][:, :, 0] + 1j * layer["spectral"]["weights"][:, :, 1]
        mixed = np.einsum("kc,kcf->kf", np.fft.rfft(v, axis=0)[:4], kernel)
        v = gelu(dense(layer["local"], v) + np.fft.irfft(mixed, 101, axis=0))
    expected = dense(params["output"], gelu(dense(params["project"], v)))[:, 0] * level
    np.testing.assert_allclose(output[0], expected, atol=1e-6)


@pytest.mark.parametrize(("size", "coordinates"), [(4000, True), (11_027, False), (3, True)])
def test_the_table_gives_what_every_sample_would(random_model, size, coordinates):
    config = {"layers": 3, "modes": 6, "width": 12, "projection_width": 8, "coordinates": coordinates}
    time = np.linspace(0, 1, size)
    waveform = np.random.default_rng(size).standard_normal((2, size)) * time + np.sin(2 * np.pi * 4.3 * time)
    exact, coarse, fine = (
        random_model("fno", config | {"tabulated": n})(waveform, 16000) for n in (0, 12, 32)
    )
    assert np.std(coarse - exact) < 0.05 * np.std(exact)
    assert np.std(fine - exact) < 0.001 * np.std(exact)


def test_ten_untrained_layers_pass_a_waveform_undistorted():
    module = build("fno", {"modes": 4, "width": 32, "projection_width": 32, "coordinates": False})
    waveform = np.random.default_rng(0).standard_normal((1, 4000), np.float32)
    _, variables = jax.jit(lambda x: module.init_with_output(jax.random.key(0), x, 16000))(waveform)
    variables["params"]["output"]["kernel"] = np.repeat([[1.0], [-1.0]], 16, axis=0)
    output = jax.jit(module.apply, static_argnums=2)(variables, waveform, 16000)
    assert abs(np.corrcoef(output[0], waveform[0])[0, 1]) > 0.99


def test_upsampling_is_linear():
    doubled = interpolate(np.array([[[2.0], [4.0], [8.0]]]))
    np.testing.assert_array_equal(doubled[0, :, 0], [2, 3, 4, 6, 8, 4])


@pytest.mark.parametrize("size", [1, 37, 64])
def test_padding_does_not_change_wave_u_net(random_model, size):
    model = random_model("wave_u_net", TINY_WAVE_U_NET)
    batch = np.random.default_rng(size).standard_normal((2, 100))
    padded = model(batch, 16000, np.array([size, 100]))
    np.testing.assert_allclose(padded[0, :size], model(batch[:1, :size], 16000)[0], atol=1e-5)


@pytest.mark.parametrize(("architecture", "config"), [("fno", TINY_FNO), ("wave_u_net", TINY_WAVE_U_NET)])
def test_the_output_follows_the_input_level(random_model, architecture, config):
    waveform = np.random.default_rng(0).standard_normal(200)
    loud, faint, silent = random_model(architecture, config)(np.outer([1, 1e-4, 0], waveform), 16000)
    np.testing.assert_allclose(faint * 1e4, loud, atol=1e-4)
    assert loud.any() and not silent.any()


@pytest.mark.parametrize(
    ("architecture", "config"),
    [("fno", {"modes": 0}), ("wave_u_net", {"up_taps": 4}), ("windowed_fno", {"dilations": [0]})],
)
def test_an_impossible_size_is_refused(architecture, config):
    with pytest.raises(InputError, match="must be positive"):
        build(architecture, config)
