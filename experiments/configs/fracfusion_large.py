"""A wider, deeper FracFusion with twice the frequency resolution. It is meant to train on a GPU.

    python -m experiments.train --config=experiments/configs/fracfusion_large.py --workdir=runs/large \\
        --config.data.root=CORPUS
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast


def get_config() -> ConfigDict:
    config = fracfusion_fast.get_config()
    config.model.update(
        band_sizes=(2, 4, 8),
        band_counts=(32, 16, 16),
        widths=(32, 64),
        dilations=(1, 2, 4, 8, 16, 1, 2, 4),
        norm=True,
        full_band_width=256,
    )
    config.update(batch_size=32, steps=12_000, dtype="bfloat16")
    config.data.seconds = 4.0
    config.optimizer.update(learning_rate=2e-3, weight_decay=0.05, warmup_steps=200, ema_decay=0.999)
    return config
