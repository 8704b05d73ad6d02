"""A wider, deeper FracFusion with twice the frequency resolution: the config behind `speech_large`.

    python -m experiments.train --config=experiments/configs/fracfusion_large.py --workdir=runs/large \\
        --config.data.root=CORPUS

It is sized for a GPU. docs/models.md has its run time and scores.
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast


def get_config() -> ConfigDict:
    config = fracfusion_fast.get_config("gpu")
    config.model.update(
        band_sizes=(2, 4, 8),
        band_counts=(32, 16, 16),
        widths=(32, 64),
        dilations=(1, 2, 4, 8, 16, 1, 2, 4),
        norm=True,
        full_band_width=256,
    )
    config.update(batch_size=32, steps=7752, dtype="bfloat16")
    return config
