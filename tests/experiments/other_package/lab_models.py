"""What a researcher's own package might hold. The tests give it entry points."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from data_pipelines.source import Pair
from experiments.configs.base import base_config
from signal_core.input_spec import InputSpec
from signal_core.waveform_model import WaveformModel


@dataclasses.dataclass(frozen=True)
class Settings:
    recurrent: bool = False


class Regularised(WaveformModel):
    config: Settings

    @property
    def spec(self):
        return InputSpec("speech", chunk=2.0, context=0.1)

    @nn.compact
    def __call__(self, waveform, sample_rate, lengths=None, train=False):
        hidden = nn.Conv(4, (9,), padding=[(4, 4)], use_bias=False)(waveform[..., None])
        hidden = nn.BatchNorm(use_running_average=not train, momentum=0.5)(hidden)
        hidden = nn.Dropout(0.1, deterministic=not train)(hidden)
        if self.config.recurrent:
            hidden = nn.RNN(nn.GRUCell(4))(hidden)
        return nn.Dense(1)(hidden)[..., 0]


def squared_error(estimate, clean, sample_rate):
    return jnp.mean((estimate - clean) ** 2, axis=1)


class Hum:
    def __init__(self, split, sample_rate):
        self.sample_rate = sample_rate

    def draw(self, seed, indices):
        return {"noise": np.float32([np.random.default_rng([seed, n]).normal(size=256) for n in indices])}

    def render(self, drawn):
        clean = jnp.sin(0.1 * jnp.arange(256) + 9 * drawn["noise"][:, :1]) + 0 * drawn["noise"]
        return Pair(clean + 0.7 * drawn["noise"], clean)


def get_config():
    config = base_config()
    config.architecture, config.model.recurrent = "regularised", False
    config.data.kind, config.loss.squared_error = "hum", 1.0
    config.update(
        steps=120, batch_size=8, accumulate=2, checkpoint_every=60, loader="threads", tensorboard=False
    )
    config.optimizer.update(learning_rate=0.03, warmup_steps=2, ema_decay=0.5, schedule="constant")
    config.validation.update(examples=8, metrics=("si_sdr",))
    return config
