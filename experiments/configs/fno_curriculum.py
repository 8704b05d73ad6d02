"""The FNO as printed, second stage: fine-tuning at 1e-4 on batches that alternate between 16 and 44.1 kHz.

    python -m experiments.train --config=experiments/configs/fno_curriculum.py --workdir=runs/fno \\
        --config.init_from=runs/fno_16k --config.data.root=LIBRISPEECH --config.data.noise_root=DEMAND

`:brief` and `:small` follow those of `fno_paper.py`.
"""

from ml_collections import ConfigDict

from experiments.configs import fno_paper


def get_config(size: str = "full") -> ConfigDict:
    config = fno_paper.get_config(size)
    config.init_from = "runs/fno_16k"
    config.data.sample_rates = (16_000, 44_100)
    config.steps //= 4
    config.optimizer.update(learning_rate=1e-4, schedule="constant", warmup_steps=20)
    if size == "brief":
        config.steps = 300
        config.optimizer.ema_decay = 0.98  # Batches of two leave the last weights noisy.
    # Or this stage would begin by seeing the first one's examples again.
    config.seed += 1
    return config
