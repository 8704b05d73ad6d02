"""The bundled radio model. It needs no files. It takes 22 minutes on one core.

python -m experiments.train --config=experiments/configs/em.py --workdir=runs/em
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs.base import base_config
from fracfusion_jax.em.network import EmConfig


def get_config() -> ConfigDict:
    config = base_config()
    config.architecture = "em"
    config.model = dataclasses.asdict(EmConfig())
    config.data = {"kind": "radio", "dataset": "varied", "root": "", "samples": 0, "sample_rates": (48_000,)}
    config.loss = {"snr": 1.0}
    config.batch_size = 4
    config.steps = 1_800
    config.checkpoint_every = 600
    config.optimizer.update(
        name="muon", learning_rate=4e-3, b2=0.95, decay_fraction=0.7, warmup_steps=30, ema_decay=0.0
    )
    config.validation.update(examples=64, batch_size=4, metrics=("snr",), best="snr", media=0)
    return config
