"""FracFusion as its paper trains it, on a radio dataset. docs/reproduction.md has short runs' scores.

    python -m experiments.train --config=experiments/configs/fracfusion_radio.py --workdir=runs/radio_0db \\
        --config.data.dataset=radio_0db

The other datasets are radio_-10db and modulated_-10db. --config.data.fixed_signals repeats the clean
signals, and --config.data.root names a recording of background noise.
"""

from ml_collections import ConfigDict

from data_pipelines.radio.paper import MODULATED_RATE, SEGMENT
from experiments.configs import fracfusion_paper


def get_config() -> ConfigDict:
    """The paper gives no dataset sizes, so an epoch stays as long as in its speech experiments."""
    config = fracfusion_paper.get_config()
    config.model.update(domain="radio", chunk=SEGMENT, context=SEGMENT // 10)
    config.data = {
        "kind": "radio",
        "dataset": "radio_0db",
        "root": "",
        "samples": SEGMENT,
        "fixed_signals": False,
        "sample_rates": (MODULATED_RATE,),
    }
    # Far more often than each epoch, which a run on a CPU may never finish.
    config.validation.update(every=250, examples=48, metrics=("snr",), best="snr", patience=0, media=0)
    return config
