"""Gives a trained speech model a stage for the band above 8 kHz, and leaves its other weights alone.

    python -m experiments.train --config=experiments/configs/top_band.py --workdir=runs/top \\
        --config.init_from=MODEL --config.data.root=FULL_BAND_CORPUS
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast


def get_config() -> ConfigDict:
    config = fracfusion_fast.get_config()
    config.update(init_from="speech", init_changes="top_band", train_only="top_band")
    config.model.top_band = True
    config.data.update(sample_rates=(48_000,), seconds=3.0, long_every=0, snr_db=(0.0, 22.0))
    # These speeds give frames whose FFTs are fast.
    speeds = tuple(hop / 768 for hop in (704, 768, 840, 896))
    config.data.augmentation.update(speeds=speeds, clean_share=0.1, rumble_share=0.1, room_host_share=0.2)
    # Hiss that comes and goes with the vowels is worse than their faint top being lost, so what is left over
    # weighs 10 and what is removed 1.
    config.loss = {"top_band": 0.1, "magnitude": 10.0, "removed": -9.0}
    config.steps = 3000
    config.optimizer.update(learning_rate=6e-3, warmup_steps=30, ema_decay=0.99)
    config.validation.update(examples=64, metrics=("snr",))
    return config
