"""Writes a radio dataset out as noisy and clean .npy files."""

import csv
from pathlib import Path

import numpy as np

from data_pipelines.radio.source import RadioSource
from signal_core.atomic import atomic_path
from signal_core.errors import InputError


def write_pairs(source: RadioSource, folder: Path, count: int, seed: int = 0) -> None:
    """Fills `folder` with noisy/NNNNNN.npy, clean/NNNNNN.npy and, last of all, index.csv."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists, and is not an empty folder")
    rows = []
    for index, (scene, noisy, clean) in enumerate(source.examples(seed, count)):
        name = f"{index:06}.npy"
        for side, waveform in (("noisy", noisy), ("clean", clean)):
            with atomic_path(folder / side / name) as partial:
                np.save(partial, waveform[: scene.length])
        rows.append((name, scene.name, scene.sample_rate, scene.noise_name, round(scene.snr_db, 3)))
    with atomic_path(folder / "index.csv") as partial, partial.open("w", newline="") as file:
        csv.writer(file).writerows([("file", "signal", "sample_rate", "noise", "snr_db"), *rows])
