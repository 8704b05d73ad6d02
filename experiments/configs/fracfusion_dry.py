"""`speech`, tuned to remove the room as well: the config behind `speech_dry`.

    python -m experiments.train --config=experiments/configs/fracfusion_dry.py --workdir=runs/dry \\
        --config.data.root=CORPUS

Give the corpus a `rooms` folder, of measured and simulated responses.
"""

from ml_collections import ConfigDict

from experiments.configs import fracfusion_fast


def get_config(device: str = "cpu") -> ConfigDict:
    config = fracfusion_fast.get_config(device)
    config.init_from = "speech"
    config.data.update(seconds=3.0, snr_db=(0.0, 32.0))
    config.data.augmentation.update(
        drying_seconds=0.025,
        room_host_share=0.75,
        room_guest_share=0.75,
        measured_room_share=0.8,
        room_decay_seconds=(0.2, 1.2),
        room_tail_db=(-8.0, 16.0),
        clean_share=0.12,
        expressive_host_share=0.07,
        expressive_guest_share=0.6,
    )
    # The dry phase cannot be recovered, so a term that asks for it would only make the output quiet.
    config.loss.update(
        magnitude=0.9, complex=0.1, snr=0.0, si_sdr=0.02, loudness=0.04, envelope=1.5, lost=3.0
    )
    config.steps = 10_000
    config.optimizer.learning_rate = 2e-3
    return config
