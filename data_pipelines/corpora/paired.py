"""Where each corpus of ready-made mixtures keeps its clean and its noisy files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from data_pipelines.corpora.splits import VOICEBANK_VALID_SPEAKERS, name_prefix, speaker_in, split_by
from data_pipelines.corpora.tfds import local_folder
from data_pipelines.corpora.unpaired import matching
from data_pipelines.sources import Split
from signal_core.audio_io.pairing import name_in, reference_name
from signal_core.errors import InputError

PairSplit = Literal["train", "valid", "test"]


class FilePair(NamedTuple):
    clean: Path
    noisy: Path


def pair_folders(clean_folder: Path, noisy_folder: Path, expected: str) -> list[FilePair]:
    """Matches files by their path within each folder, whatever their format. The unpaired are reported."""
    clean_files, noisy_files = (matching(folder, ".+", expected) for folder in (clean_folder, noisy_folder))
    by_name = {name_in(clean_folder, path): path for path in clean_files}
    partners = (by_name.get(reference_name(name_in(noisy_folder, noisy), by_name)) for noisy in noisy_files)
    pairs = [FilePair(clean, noisy) for clean, noisy in zip(partners, noisy_files, strict=True) if clean]
    if not pairs:
        raise InputError(f"no file in {noisy_folder} has the name of one in {clean_folder}")
    unpaired = sorted({*clean_files, *noisy_files}.difference(*pairs))
    for path in unpaired:
        logging.warning("skipped %s: it has no partner", path)
    if unpaired:
        logging.warning("skipped %d unpaired files, and found %d pairs", len(unpaired), len(pairs))
    return pairs


def _keep(pairs: list[FilePair], clean_files: list[Path]) -> list[FilePair]:
    kept = set(clean_files)
    return [pair for pair in pairs if pair.clean in kept]


def _voicebank(root: Path, split: PairSplit, speakers: int = 28) -> list[FilePair]:
    name = "testset_wav" if split == "test" else f"trainset_{speakers}spk_wav"
    expected = f"VoiceBank+DEMAND's clean_{name} and noisy_{name}, unzipped side by side"
    pairs = pair_folders(root / f"clean_{name}", root / f"noisy_{name}", expected)
    if split == "test":
        return pairs
    return _keep(
        pairs, split_by([pair.clean for pair in pairs], name_prefix, split, VOICEBANK_VALID_SPEAKERS)
    )


def _ears_wham(root: Path, split: PairSplit) -> list[FilePair]:
    expected = "EARS-WHAM/{train,valid,test}/{clean,noisy}, as generate_ears_wham.py writes them"
    return pair_folders(root / split / "clean", root / split / "noisy", expected)


def _folders(root: Path, split: PairSplit) -> list[FilePair]:
    expected = "ROOT/{clean,noisy} or ROOT/{train,valid}/{clean,noisy}"
    if split == "test" or (root / "train").is_dir():
        return pair_folders(root / split / "clean", root / split / "noisy", expected)
    return _split_folders(root / "clean", root / "noisy", split, expected)


def _split_folders(clean: Path, noisy: Path, split: Split, expected: str) -> list[FilePair]:
    pairs = pair_folders(clean, noisy, expected)
    clean_files = [pair.clean for pair in pairs]
    return _keep(pairs, split_by(clean_files, speaker_in(clean, clean_files), split))


LAYOUTS: dict[str, Callable[[Path, PairSplit], list[FilePair]]] = {
    "voicebank": _voicebank,
    "voicebank_56": lambda root, split: _voicebank(root, split, speakers=56),
    "ears_wham": _ears_wham,
    "folders": _folders,
    "corpus": _folders,  # What a config for mixtures has, when only its kind is changed.
}


def pair_files(root: str | Path, layout: str, split: PairSplit, noisy_root: str = "") -> list[FilePair]:
    """The pairs of one split, sorted. With a `noisy_root`, `root` holds the clean files themselves."""
    if layout not in LAYOUTS:
        raise InputError(f"unknown data.layout {layout!r} for pairs; expected one of {', '.join(LAYOUTS)}")
    folder = local_folder(root)
    if noisy_root and split != "test":
        pairs = _split_folders(folder, local_folder(noisy_root), split, "recordings that pair by name")
    else:
        # A TFDS dataset is unpacked into plain folders, whichever corpus it came from.
        pairs = LAYOUTS["folders" if str(root).startswith("tfds:") else layout](folder, split)
    if not pairs:
        raise InputError(f"{root}: one pair cannot serve both training and validation")
    return pairs
