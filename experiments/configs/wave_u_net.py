"""The FNO paper's baseline, at 16 kHz only, for as many steps as the FNO's two stages together.

    python -m experiments.train --config=experiments/configs/wave_u_net.py --workdir=runs/wave_u_net \\
        --config.data.root=LIBRISPEECH --config.data.noise_root=DEMAND

`wave_u_net.py:small` has 0.9 M parameters instead of 15.8 M, to match `fno_paper.py:small`.
`wave_u_net.py:brief` has the full size, and about as much time as the brief FNO's two stages.
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs import fno_curriculum, fno_paper
from fno_jax.wave_u_net import WaveUNetConfig


def get_config(size: str = "full") -> ConfigDict:
    config = fno_paper.get_config(size)
    config.architecture = "wave_u_net"
    config.model = dataclasses.asdict(
        WaveUNetConfig(levels=11, growth=8) if size == "small" else WaveUNetConfig()
    )
    config.steps += fno_curriculum.get_config(size).steps
    if size == "brief":
        config.update(batch_size=4, steps=2400, checkpoint_every=600)
        config.data.seconds = 0.512
        config.optimizer.update(learning_rate=4e-4, warmup_steps=50, decay_fraction=0.6)
        config.validation.examples = 64
    return config
