"""The windowed operator: the config behind the bundled `fno` model. It sees 16 kHz audio only.

    python -m experiments.train --config=experiments/configs/fno_windowed.py --workdir=runs/windowed \\
        --config.data.root=CORPUS

It shares its data and optimiser with `fracfusion_fast`. The batch is sized for a GPU; docs/fno.md has scores.
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast
from fno_jax.windowed import WindowedFNOConfig


def get_config() -> ConfigDict:
    config = fracfusion_fast.get_config()
    config.architecture = "windowed_fno"
    config.model = dataclasses.asdict(WindowedFNOConfig())
    config.loss.si_sdr = 0.02
    config.batch_size = 64
    config.steps = 8000
    return config
