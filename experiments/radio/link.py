"""Whether denoising helps a receiver: bit error rate and EVM behind a matched filter."""

import random

import numpy as np

from data_pipelines.radio import paper
from data_pipelines.radio.modulations import MODULATIONS
from data_pipelines.radio.noise import Noise
from data_pipelines.radio.receiver import receive
from data_pipelines.radio.scene import Scene
from data_pipelines.radio.source import RadioSource
from experiments.radio.classical import BLIND_FILTERS, Filter
from experiments.tables import markdown_table

LINKS = (("BPSK", -20), ("BPSK", -15), ("QPSK", -15), ("QPSK", -10), ("16QAM", -10), ("16QAM", -5))
CLASSICAL = "FFT smoothed"


def link_source(modulation: str, snr_db: float, samples: int = paper.SEGMENT) -> RadioSource:
    """One modulation of Modulated_-10dB in white noise."""

    def compose(rng: random.Random) -> Scene:
        return Scene(
            modulation, paper.MODULATED_RATE, (paper.randomised(emitter, rng),), Noise(), snr_db, samples
        )

    emitter = MODULATIONS[modulation]._replace(frequency=paper.MODULATED_CARRIER / paper.MODULATED_RATE)
    return RadioSource(compose, samples, shortest_symbol=emitter.symbol_length)


def link_table(label: str, model: Filter, count: int, seed: int) -> str:
    systems: dict[str, Filter] = {"noisy": np.asarray, CLASSICAL: BLIND_FILTERS[CLASSICAL], label: model}
    rows = [
        [
            "Modulation",
            "SNR in",
            "Bits",
            *(f"{metric}, {name}" for metric in ("BER", "EVM") for name in systems),
        ]
    ]
    for modulation, snr_db in LINKS:
        examples = list(link_source(modulation, snr_db).examples(seed, count))
        errors, evms = [], []
        for apply in systems.values():
            receptions = [receive(apply(noisy), scene.emitters[0]) for scene, noisy, _ in examples]
            bits = sum(reception.bits for reception in receptions)
            errors.append(f"{sum(reception.bit_errors for reception in receptions) / bits:.4f}")
            evms.append(f"{np.median([reception.evm for reception in receptions]):.1%}")
        rows.append([modulation, f"{snr_db} dB", f"{bits:,}", *errors, *evms])
    return markdown_table(rows)
