"""A smoke test: a small FracFusion on generated sound, in about a minute. It makes real speech worse.

python -m experiments.train --config=experiments/configs/synthetic.py --workdir=runs/synthetic
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast


def get_config() -> ConfigDict:
    config = fracfusion_fast.get_config()
    config.model.update(widths=(16,), dilations=(1, 4), full_band_channels=2, full_band_width=48)
    config.data = {
        "kind": "synthetic",
        "root": "",
        "sample_rates": (16_000,),
        "seconds": 1.0,
        "snr_db": (-5.0, 15.0),
    }
    config.loss = {"magnitude": 0.7, "complex": 0.3, "waveform": 0.2}
    config.batch_size = 8
    config.steps = 600
    config.checkpoint_every = 200
    config.optimizer.update(learning_rate=4e-3, warmup_steps=20, ema_decay=0.95)
    config.validation.update(examples=32, metrics=("si_sdr",), best="si_sdr")
    return config
