"""The causal FracFusion: the config behind `speech_live`.

    python -m experiments.train --config=experiments/configs/fracfusion_live.py --workdir=runs/live \\
        --config.data.root=CORPUS

docs/models.md has the runs that made the bundled weights.
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast
from fracfusion_jax.live.network import LiveConfig


def get_config(device: str = "cpu") -> ConfigDict:
    config = fracfusion_fast.get_config(device)
    config.architecture = "live_fracfusion"
    config.model = ConfigDict(dataclasses.asdict(LiveConfig()))
    # A stream's first second is its worst, and must not be most of what the model hears.
    config.data.update(seconds=4.0, long_seconds=12.0)
    config.batch_size = 8 if device == "cpu" else 48
    return config
