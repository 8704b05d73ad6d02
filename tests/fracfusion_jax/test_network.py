from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import soxr

from data_pipelines.source import Pair
from enhancer.registry import build
from experiments.ablation_study import VARIANTS
from experiments.configs import fracfusion_fast, fracfusion_paper
from experiments.objective import Objective
from signal_core import metrics
from signal_core.audio_io import read_audio
from signal_core.errors import InputError

TINY = {
    "band_sizes": (16,),
    "band_counts": (16,),
    "dilations": (2,),
    "full_band_channels": 2,
    "full_band_width": 6,
    "full_band_every": 1,
    "attention_every": 1,
}
CONFIGS = {"fast": fracfusion_fast.get_config(), "paper": fracfusion_paper.get_config()}


def tiny(preset, **changes):
    widths = (8,) if preset == "fast" else (4, 8)
    return build("fracfusion", CONFIGS[preset].model.to_dict() | TINY | {"widths": widths} | changes)


def random_params(module):
    """Unlike the initial ones, these leave no layer at zero."""
    shapes = jax.eval_shape(lambda: module.init(jax.random.key(0), jnp.zeros((1, 800)), 16000))["params"]
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda leaf: np.float32(0.3 * rng.standard_normal(leaf.shape)), shapes)


def apply(module, waveform, rate=16000, lengths=None):
    return np.asarray(
        jax.jit(module.apply, static_argnums=2)({"params": random_params(module)}, waveform, rate, lengths)
    )


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("preset", "rate", "changes"),
    [
        ("fast", 44100, {}),
        ("paper", 16000, {}),
        ("fast", 16000, {"order_choice": "per_segment", "use_structure": False}),
    ],
)
def test_padding_batching_and_level_do_not_change_a_clip(preset, rate, changes):
    module, batch = tiny(preset, **changes), noise(2, 6000)
    alone = apply(module, batch[:1, :3333], rate)[0]
    together = apply(module, batch * 1e-4, rate, np.array([3333, 6000])) * 1e4
    assert metrics.snr(alone, together[0, :3333]) > 70
    assert not together[0, 3333:].any()


def test_the_result_is_the_same_at_a_higher_rate():
    module, sound = (
        tiny("fast"),
        soxr.resample(noise(4000), 8000, 16000) * np.hanning(8000).astype(np.float32),
    )
    at_48k = apply(module, soxr.resample(sound, 16000, 48000)[None], 48000)[0]
    assert metrics.snr(apply(module, sound[None])[0], soxr.resample(at_48k, 48000, 16000)) > 25


def test_each_ablation_removes_its_part():
    def parts(name):
        module = tiny("fast", **VARIANTS[name])
        return {part.split("_")[0] for part in random_params(module)}, module

    full, module = parts("full")
    assert full - parts("stft_twice")[0] == full - parts("order_per_frame")[0] == {"stfrft"}
    assert full - parts("no_eaf")[0] == {"eaf"}
    assert full - parts("no_fscam_sa")[0] == {"FSCAM", "StructureAwareBlock"}
    reference = apply(module, noise(1, 800))[0]
    for name in ("no_pcf", "paper_kernel"):
        assert metrics.snr(reference, apply(parts(name)[1], noise(1, 800))[0]) < 40


@pytest.mark.parametrize("preset", CONFIGS)
def test_finite_on_silence_and_overfits_one_batch(preset):
    module = tiny(preset, band_sizes=(4,), band_counts=(64,))
    speech = read_audio(Path(__file__).parents[2] / "examples" / "reference.wav")[0][16000:22400, 0]
    clean = speech.reshape(2, 3200) / speech.std()
    pair = Pair(clean + noise(2, 3200), clean)
    objective = Objective(module, CONFIGS[preset].loss.to_dict())
    loss_and_gradient = jax.jit(jax.value_and_grad(lambda params, pair: objective(params, pair, 16000)[0]))

    on_silence = loss_and_gradient(random_params(module), Pair(0 * clean, 0 * clean))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(on_silence))

    params = jax.jit(module.init, static_argnums=2)(jax.random.key(0), pair.noisy, 16000)["params"]
    optimizer = optax.flatten(
        optax.chain(
            optax.clip_by_global_norm(1), optax.adam(optax.linear_schedule(0.02, 0, 200, 200), b2=0.99)
        )
    )
    state = optimizer.init(params)

    @jax.jit
    def step(params, state, gradient):
        updates, state = optimizer.update(gradient, state)
        return optax.apply_updates(params, updates), state

    for _ in range(400):
        params, state = step(params, state, loss_and_gradient(params, pair)[1])
    enhanced = jax.jit(module.apply, static_argnums=2)({"params": params}, pair.noisy, 16000)
    assert (
        metrics.snr(clean.ravel(), np.ravel(enhanced)) > metrics.snr(clean.ravel(), pair.noisy.ravel()) + 10
    )


@pytest.mark.parametrize(
    ("changes", "message"), [({"kernel": "centered"}, "kernel must be"), ({"band_counts": (15,)}, "240 bins")]
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        tiny("fast", **changes)
