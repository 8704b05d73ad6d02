"""The FNO as printed, first stage: 2 s chunks of LibriSpeech and DEMAND at 16 kHz, from -5 to 15 dB.

    python -m experiments.train --config=experiments/configs/fno_paper.py --workdir=runs/fno_16k \\
        --config.data.root=LIBRISPEECH --config.data.noise_root=DEMAND

`fno_paper.py:brief` is the same 65.6 M parameters, tabulated, for ten minutes on one core.
`fno_paper.py:small` has 0.9 M.
The paper names no loss, optimiser, batch size or length of training, so those are ours.
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs.base import base_config
from fno_jax.fno import FNOConfig
from signal_core.errors import InputError


def is_small(size: str, sizes: tuple[str, ...] = ("full", "small")) -> bool:
    if size not in sizes:
        raise InputError(f"the size after the config's colon must be {' or '.join(sizes)}, not {size!r}")
    return size == "small"


def get_config(size: str = "full") -> ConfigDict:
    small = is_small(size, ("full", "brief", "small"))
    config = base_config()
    config.architecture = "fno"
    model = FNOConfig(layers=4, width=48, projection_width=64) if small else FNOConfig()
    config.model = dataclasses.asdict(model)
    config.data = {
        "kind": "mixture",
        "root": "",
        "noise_root": "",
        "layout": "librispeech+demand",
        "sample_rates": (16_000,),
        "seconds": model.seconds,
        "snr_db": (-5.0, 15.0),
        "augment": False,
    }
    config.loss = {"snr": 1.0}
    config.batch_size = 16
    config.steps = 2000 if small else 100_000
    config.optimizer.update(learning_rate=2e-3 if small else 1e-3, ema_decay=0.0)
    config.validation.metrics = ("si_sdr",)
    if size == "brief":
        config.model.tabulated = 12
        config.update(batch_size=2, steps=400, keep_checkpoints=1)
        config.optimizer.update(learning_rate=3e-4, warmup_steps=30, decay_fraction=0.7, clip_norm=1.0)
        config.validation.update(examples=16, batch_size=4)
    return config
