"""A model, a source and a config that train in a moment."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from data_pipelines.source import Pair
from experiments.configs.base import base_config
from signal_core.input_spec import InputSpec
from signal_core.waveform_model import WaveformModel

ARCHITECTURE = {"tiny": f"{__name__}:Tiny"}
KIND = {"tones": f"{__name__}:Tones"}


@dataclasses.dataclass(frozen=True)
class TinyConfig:
    width: int = 4
    domain: str = "speech"


class Tiny(WaveformModel):
    config: TinyConfig

    @property
    def spec(self):
        return InputSpec(self.config.domain, chunk=1, context=0.1)

    @nn.compact
    def __call__(self, waveform, sample_rate, lengths=None):
        order = self.param("order", nn.initializers.ones, ())
        self.sow("summaries", "order", order)
        hidden = nn.Conv(self.config.width, (9,), dtype=self.dtype)(waveform[..., None])
        return order * nn.Dense(1, dtype=self.dtype)(jnp.tanh(hidden))[..., 0].astype(jnp.float32)


class Tones:
    """Low tones in white noise. Training examples from `poison[0]` up to `poison[1]` are NaN."""

    def __init__(self, split, sample_rate, root="", samples=128, poison=(0, 0)):
        self.sample_rate, self._samples, self._valid = sample_rate, samples, int(split == "valid")
        self._poison = range(0) if self._valid else range(*poison)

    def draw(self, seed, indices):
        generators = [np.random.default_rng([seed, self._valid, index]) for index in indices]
        noise = np.stack([generator.standard_normal(self._samples, np.float32) for generator in generators])
        noise[[int(index) in self._poison for index in indices]] = np.nan
        return {
            "noise": noise,
            "pitch": np.float32([generator.uniform(0.05, 0.2) for generator in generators]),
        }

    def render(self, drawn):
        clean = 0.5 * jnp.sin(drawn["pitch"][:, None] * jnp.arange(self._samples))
        return Pair(clean + 0.2 * drawn["noise"], clean)


def get_config():
    config = base_config()
    config.architecture, config.model.width, config.model.domain = "tiny", 4, "speech"
    config.data.update(kind="tones", samples=128, poison=(0, 0))
    config.loss.waveform = 1.0
    config.update(
        steps=12, batch_size=8, checkpoint_every=4, log_every=2, loader="threads", tensorboard=False
    )
    config.optimizer.update(learning_rate=0.02, warmup_steps=2)
    config.validation.update(examples=6, batch_size=4, metrics=("si_sdr",))
    return config
