"""The network and state that a command starts from: a checkpoint, another model, or random weights."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from data_pipelines.source import Source
from enhancer import registry
from enhancer.saved.checkpoint import read_checkpoint
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import Params, Provenance, SavedModel, as_params
from experiments.training import checkpoints, settings
from experiments.training.update import State, new_state
from experiments.training.workdir import Workdir
from signal_core.errors import InputError
from signal_core.waveform_model import WaveformModel


class Start(NamedTuple):
    architecture: str
    module: WaveformModel
    state: State  # On the host.
    provenance: Provenance  # What earlier commands, or the model started from, hand on.

    def saved_model(self, state: State, provenance: Provenance) -> SavedModel:
        # Every setting is spelt out, so that a later change of a default cannot change this model.
        config = dataclasses.asdict(self.module.config)
        return SavedModel(self.architecture, config, state.weights(), self.provenance | provenance)


def resume(config: ConfigDict, workdir: Workdir, step: int) -> Start:
    folder = workdir.checkpoints / str(step)
    try:
        saved = read_checkpoint(folder)
        state = checkpoints.restore(folder, new_state(config, saved.params))
    except InputError as error:
        if earlier := checkpoints.steps(workdir.checkpoints)[:-1]:
            raise InputError(
                f"{error}; move that checkpoint away to resume from step {earlier[-1]}"
            ) from error
        raise
    module = registry.build(saved.architecture, saved.config, config.dtype)
    return Start(saved.architecture, module, state, saved.provenance)


def from_model(config: ConfigDict, sources: Sequence[Source]) -> Start:
    """Parts that `init_changes` adds to the network get random weights."""
    saved = open_model(config.init_from)
    names, own = settings.changed_at_init(config), settings.as_json(config)["model"]
    if unknown := set(names) - set(own):
        raise InputError(f"init_changes names {min(unknown)}, which config.model does not have")
    module = registry.build(saved.architecture, saved.config | {n: own[n] for n in names}, config.dtype)
    params = saved.params
    if any(own[name] != saved.config.get(name) for name in names):
        params = {**_random_weights(config, module, sources), **params}
    return _start(config, saved.architecture, module, params, {"started_from": saved.provenance})


def from_scratch(config: ConfigDict, sources: Sequence[Source]) -> Start:
    module = registry.build(config.architecture, settings.as_json(config)["model"], config.dtype)
    return _start(config, config.architecture, module, _random_weights(config, module, sources), {})


def _start(
    config: ConfigDict, architecture: str, module: WaveformModel, params: Params, provenance: Provenance
) -> Start:
    if getattr(module.config, "top_band", False) and "top_band" not in params:
        raise InputError("model.top_band needs one of data.sample_rates to be above the network's own")
    if config.train_only not in ("", *params):
        raise InputError(
            f"train_only is {config.train_only!r}, but the network's parts are {', '.join(params)}"
        )
    return Start(architecture, module, new_state(config, params), provenance)


def _random_weights(config: ConfigDict, module: WaveformModel, sources: Sequence[Source]) -> Params:
    source = max(sources, key=lambda each: each.sample_rate)  # A lower rate may leave a part unused.
    noisy = jax.eval_shape(source.render, source.draw(config.seed, np.arange(1))).noisy

    def initialise() -> Params:
        key = jax.random.key(config.seed)
        return as_params(module.init(key, jnp.zeros(noisy.shape, noisy.dtype), source.sample_rate))

    # Optimising this program would take far longer than the one call that it could shorten.
    options = {"xla_backend_optimization_level": 0} if jax.default_backend() == "cpu" else None
    return jax.device_get(jax.jit(initialise, compiler_options=options)())
