"""The paper's kernel, framing, loss and optimiser on any corpus: the config behind `speech_paper`.

    python -m experiments.train --config=experiments/configs/fracfusion_paper_corpus.py \\
        --workdir=runs/paper --config.data.root=CORPUS

The run is a few of the paper's 120 epochs, and so never reaches a halving of the rate. To take those three
quickly, follow it with `fracfusion_paper_corpus.py:finish` and `--config.init_from=runs/paper`.
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast, fracfusion_paper
from signal_core.errors import InputError


def get_config(stage: str = "main") -> ConfigDict:
    if stage not in ("main", "finish"):
        raise InputError(f"the word after the config's colon must be main or finish, not {stage!r}")
    config = fracfusion_paper.get_config()
    # The paper gives no widths. These keep the parameter count, and take about half the time.
    config.model.update(
        band_sizes=(4, 8, 16),
        band_counts=(16, 8, 8),
        widths=(32, 64),
        dilations=(2, 4, 8, 16),
        full_band_channels=16,
    )
    config.loss.compression = 1.0
    seconds, config.data = config.data.seconds, fracfusion_fast.get_config().data
    config.data.update(seconds=seconds, long_every=0, snr_db=(0.0, 18.0))
    # Nearer to the paper's data, which is one talker in a studio.
    config.data.augmentation.update(
        guest_share=0.1,
        room_host_share=0.1,
        room_guest_share=0.2,
        interruption_share=0.03,
        bang_share=0.01,
        low_pass_share=0.05,
    )
    config.steps = 6000
    config.validation.update(every=1000, examples=96, patience=0)
    if stage == "finish":
        config.update(init_from="runs/paper", seed=1, epoch_examples=80, max_epochs=90)
        config.optimizer.learning_rate /= 2
        config.validation.every = 600
    return config
