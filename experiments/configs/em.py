"""The bundled radio model. It needs no files. It takes about an hour on one core.

python -m experiments.train --config=experiments/configs/em.py --workdir=runs/em
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs.base import base_config
from fracfusion_jax.em.guarded.network import GuardedEmConfig


def get_config() -> ConfigDict:
    config = base_config()
    config.architecture = "guarded_em"
    config.model = dataclasses.asdict(GuardedEmConfig(waves=True))
    config.data = {
        "kind": "radio",
        "dataset": "received",
        "real_and_iq": True,
        "root": "",
        "samples": 0,
        "sample_rates": (48_000,),
    }
    config.loss = {"proposal": 1.0, "guard": 1.0}
    config.batch_size = 8
    config.split_cpu = (
        True  # A core then takes a block at a time, and skips the rounds that it does not need.
    )
    config.steps = 6_000
    config.checkpoint_every = 1_000
    config.optimizer.update(
        name="muon",
        learning_rate=4e-3,
        b2=0.95,
        decay_fraction=0.7,
        warmup_steps=30,
        clip_norm=10.0,
        ema_decay=0.0,
    )
    config.validation.update(examples=64, batch_size=4, metrics=("snr",), best="snr", media=0)
    return config
