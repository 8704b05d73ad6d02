"""FracFusion as its paper trains it, on VoiceBank+DEMAND. The full schedule has not been run.

    python -m experiments.train --config=experiments/configs/fracfusion_paper.py --workdir=runs/paper \\
        --config.data.root=VOICEBANK_DEMAND
"""

import dataclasses

from ml_collections import ConfigDict

from experiments.configs.base import base_config
from fracfusion_jax.config import FracFusionConfig
from signal_core.losses import COMPRESSION

SEGMENT_SAMPLES = 51_040
VOICEBANK_UTTERANCES = 11_572


def get_config() -> ConfigDict:
    config = base_config()
    config.architecture = "fracfusion"
    config.model = dataclasses.asdict(FracFusionConfig())
    config.data = {
        "kind": "pairs",
        "root": "",
        "layout": "voicebank",
        "sample_rates": (16_000,),
        "seconds": SEGMENT_SAMPLES / 16_000,
    }
    config.loss = {"magnitude": 0.9, "complex": 0.1, "waveform": 0.2, "predicted_spectrum": True}
    config.loss.compression = COMPRESSION  # The paper prints no compression, which is 1.
    config.batch_size = 4
    config.split_cpu = True
    config.epoch_examples = VOICEBANK_UTTERANCES
    config.max_epochs = 120
    config.steps = 1_000_000
    config.optimizer.update(
        learning_rate=5e-4,
        b2=0.999,
        schedule="step",
        step_epochs=30,
        step_factor=0.5,
        warmup_steps=0,
        ema_decay=0.0,
    )
    # The paper names no patience; ours is ten epochs.
    config.validation.update(
        every=VOICEBANK_UTTERANCES // config.batch_size, examples=256, best="loss", patience=10
    )
    return config
