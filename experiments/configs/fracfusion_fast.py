"""FracFusion sized and arranged for speed: the config behind the bundled `speech` model.

    python -m experiments.train --config=experiments/configs/fracfusion_fast.py --workdir=runs/fast \\
        --config.data.root=CORPUS

`fracfusion_fast.py:gpu` has larger batches. Neither schedule has been run whole: at the measured rates, they
would take about an hour on two cores and three minutes on an H100. docs/models.md has the runs that made
`speech`, and its scores.
"""

import dataclasses

from ml_collections import ConfigDict

from data_pipelines.speech.recipe import Recipe
from experiments.configs.base import base_config
from fracfusion_jax.config import FracFusionConfig
from signal_core.bands import RUMBLE_BINS
from signal_core.errors import InputError


def get_config(device: str = "cpu") -> ConfigDict:
    if device not in ("cpu", "gpu"):
        raise InputError(f"the word after the config's colon must be cpu or gpu, not {device!r}")
    config = base_config()
    config.architecture = "fracfusion"
    config.model = dataclasses.asdict(
        FracFusionConfig(
            chunk=10.56,
            context=0.256,
            frame=512,
            hop=256,
            window="sqrt_hann",
            rumble_bins=RUMBLE_BINS,
            level="robust",
            phase="relative",
            kernel="centred",
            initial_order=0.988,
            band_sizes=(4, 8, 16),
            band_counts=(16, 8, 8),
            widths=(32,),
            dilations=(1, 2, 4, 8, 16, 1),
            separable=False,
            expansion=1,
            norm=False,
            full_band_width=192,
            full_band_every=2,
            attention_every=4,
        )
    )
    config.data = {
        "kind": "mixture",
        "root": "",
        "noise_root": "",
        "layout": "corpus",
        "sample_rates": (16_000,),
        "seconds": 2.5,
        # The command runs chunks of 11 s, in which a voice may be a small part of what is heard.
        "long_seconds": 10.0,
        "long_every": 20,
        "snr_db": (-5.0, 22.0),
        "snr_by": "power",
        "augment": True,
        "augmentation": dataclasses.asdict(Recipe()),
    }
    config.loss = {
        "magnitude": 0.7,
        "complex": 0.3,
        "removed": 0.0,
        "lost": 1.5,
        "waveform": 0.0,
        "si_sdr": 0.0,
        "snr": 0.04,  # Unlike SI-SDR, it holds the level: the other terms would settle 0.5 dB quiet.
        "disturbance": 0.2,
        "envelope": 0.3,
    }
    config.batch_size = 6
    config.split_cpu = True
    config.steps = 20_000
    config.optimizer.update(
        name="muon", learning_rate=3e-3, clip_norm=1.0, decay_fraction=0.6, warmup_steps=100, ema_decay=0.995
    )
    config.validation.update(examples=128, best="loss", metrics=("si_sdr", "pesq", "stoi", "lost"))
    if device == "gpu":
        config.update(batch_size=48, steps=10_000)
        config.data.seconds = 4.0
        config.optimizer.update(
            learning_rate=2e-3, weight_decay=0.05, warmup_steps=200, decay_fraction=0.7, ema_decay=0.999
        )
    return config
