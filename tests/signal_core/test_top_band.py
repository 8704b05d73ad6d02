import dataclasses

import jax
import numpy as np
import pytest

from data_pipelines.source import Pair
from enhancer import registry
from experiments.objective import Objective
from signal_core.causal import Memory
from signal_core.input_spec import InputSpec
from signal_core.stft import Spectrum
from signal_core.top_band import TopBand
from signal_core.waveform_model import WaveformModel

STAGE = TopBand(230, 31.25)


def spectra(*shape):
    whole = Spectrum(*np.random.default_rng(0).standard_normal((2, *shape), np.float32))
    whole = jax.tree.map(jax.numpy.asarray, whole)
    return whole.resized(256).scaled(jax.numpy.float32(0.5)), whole


@pytest.fixture(scope="module")
def variables():
    shapes, rng = jax.eval_shape(STAGE.init, jax.random.key(0), *spectra(1, 4, 768)), np.random.default_rng(1)
    return jax.tree.map(lambda leaf: np.float32(rng.normal(0, 0.15, leaf.shape)), shapes)


@pytest.mark.parametrize("bins", [300, 768, 1536])
def test_it_only_turns_down_and_leaves_the_low_band_alone(variables, bins):
    enhanced, whole = spectra(2, 9, bins)
    run = jax.jit(STAGE.apply)
    result = run(variables, enhanced, whole)
    np.testing.assert_array_equal(result.real[..., :230], enhanced.real[..., :230])
    gain = result.real[..., 230:] / whole.real[..., 230:]
    assert 0 <= gain.min() < gain.max() <= 1
    np.testing.assert_allclose(result.imag[..., 230:], gain * whole.imag[..., 230:], atol=1e-5)
    quiet = run(variables, *jax.tree.map(lambda part: 1e-4 * part, (enhanced, whole)))
    np.testing.assert_allclose(1e4 * quiet.real, result.real, atol=1e-4)


def test_padding_changes_nothing(variables):
    given, valid = spectra(1, 12, 768), np.float32([np.arange(12) < 8])
    alone = STAGE.apply(variables, *jax.tree.map(lambda part: part[:, :8], given))
    np.testing.assert_allclose(STAGE.apply(variables, *given, valid).real[:, :8], alone.real, atol=1e-5)


def test_frame_by_frame_is_the_same_as_all_at_once(variables):
    @jax.jit
    def step(state, given):
        memory = Memory(state)
        return STAGE.apply(variables, *given, memory=memory).real, memory.packed()

    given, state = spectra(6, 2, 768), None
    for frame, expected in enumerate(step(None, given)[0]):
        result, state = step(state, jax.tree.map(lambda part, frame=frame: part[frame][None], given))
        np.testing.assert_allclose(result[0], expected, atol=1e-4)


class Unchanged(WaveformModel):
    spec = InputSpec("speech", 1, 0)

    def __call__(self, waveform, sample_rate, lengths=None):
        return waveform


@pytest.mark.parametrize("term", ["magnitude", "complex"])
def test_a_leftover_tone_costs_the_same_above_8_khz_as_below(term):
    time = np.arange(48000, dtype=np.float64)[None] / 48000
    clean, objective = np.sin(2 * np.pi * 500 * time), Objective(Unchanged(None), {term: 1.0})
    low, high = (
        objective(
            {}, Pair(np.float32(clean + 0.1 * np.sin(2 * np.pi * hertz * time)), np.float32(clean)), 48000
        )[0]
        for hertz in (7000, 12000)
    )
    assert float(high) == pytest.approx(float(low), rel=0.1) and low > 1e-3


def test_a_network_may_have_another_rate_of_its_own():
    settings = {"sample_rate": 32000, "widths": [4], "dilations": [1], "use_structure": False}
    module = registry.build("fracfusion", settings)
    assert dataclasses.astuple(module.framing(32000))[:2] == (510, 160) and module.framing(16000).hop == 80
    tone = np.float32(np.sin(2 * np.pi * 12000 * np.arange(4800) / 48000))[None]
    _, sown = jax.jit(
        lambda: module.apply(
            module.init(jax.random.key(0), tone, 48000), tone, 48000, mutable="intermediates"
        )
    )()
    assert sown["intermediates"]["spectrum"][0].power.sum(axis=(0, 1)).argmax() == round(12000 / 32000 * 510)
