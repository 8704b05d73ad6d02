"""Where each corpus keeps its speech and its noise, for mixing during training.

A layout is "corpus", "folders", or a speech corpus and a noise corpus joined by "+". Published corpora are
recognised by their file names at any depth under the root. What belongs to a test set is never listed.
"""

import csv
import functools
import re
from collections.abc import Callable
from pathlib import Path

from data_pipelines.corpora.splits import (
    VOICEBANK_TEST_SPEAKERS,
    VOICEBANK_VALID_SPEAKERS,
    name_prefix,
    speaker_in,
    split_by,
)
from data_pipelines.corpora.tfds import local_folder
from data_pipelines.sources import Split
from signal_core.audio_io import find_audio
from signal_core.errors import InputError

EARS_VALID_SPEAKERS = ("p100", "p101")
EARS_TEST_SPEAKERS = ("p102", "p103", "p104", "p105", "p106", "p107")
# EARS-WHAM! leaves these out, as they are not speech.
EARS_UNUSED_STYLES = ("interjection", "melodic", "nonverbal", "vegetative")
# The noise of the VoiceBank+DEMAND test set.
DEMAND_TEST_SCENES = ("DLIVING", "OOFFICE", "SCAFE", "SPSQUARE", "TBUS")


def matching(folder: Path, ending: str, expected: str) -> list[Path]:
    """The audio under `folder` whose path, less its suffix, ends with the regular expression `ending`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; expected {expected}")
    pattern = re.compile(f"/{ending}$")
    files = [
        path for path in find_audio(folder) if pattern.search(path.absolute().with_suffix("").as_posix())
    ]
    if not files:
        raise InputError(f"{folder}: no audio to train on; expected {expected}")
    return files


def _librispeech(root: Path, split: Split) -> list[Path]:
    files = matching(
        root,
        r"(train|dev)-[^/]+/\d+/\d+/\d+-\d+-\d+",
        "LibriSpeech's train-clean-100/19/198/19-198-0000.flac",
    )
    development = {name_prefix(path) for path in files if path.absolute().parts[-4].startswith("dev")}
    return split_by(files, name_prefix, split, development)


def _vctk(root: Path, split: Split) -> list[Path]:
    # Release 0.92 has each utterance from two microphones. The first is that of the earlier releases.
    ending = rf"(?!{'|'.join(VOICEBANK_TEST_SPEAKERS)})(p\d{{3}}|s5)/\1_\d+(_mic1)?"
    files = matching(root, ending, "VCTK's p225/p225_001_mic1.flac or p225/p225_001.wav")
    return split_by(files, name_prefix, split, VOICEBANK_VALID_SPEAKERS)


def _ears(root: Path, split: Split) -> list[Path]:
    # A name that starts with a digit is a mixture or an excerpt that the benchmark's script wrote.
    ending = rf"(?!{'|'.join(EARS_TEST_SPEAKERS)})p\d{{3}}/(?!{'|'.join(EARS_UNUSED_STYLES)})[a-z]\w+"
    files = matching(root, ending, "EARS's p001/emo_adoration_freeform.wav")
    return split_by(files, lambda path: path.absolute().parent.name, split, EARS_VALID_SPEAKERS)


def _demand(root: Path, split: Split) -> list[Path]:
    # The sixteen channels of a scene hear the same sound.
    files = matching(
        root, rf"(?!{'|'.join(DEMAND_TEST_SCENES)})[A-Z]+(_\d+k)?/ch01", "DEMAND's DKITCHEN/ch01.wav"
    )

    def scene(path: Path) -> str:
        return path.absolute().parent.name.partition("_")[0]

    # Of a scene's 16 kHz and 48 kHz copies, the larger comes last and is kept.
    copies = {scene(path): path for path in sorted(files, key=lambda path: path.stat().st_size)}
    return split_by(sorted(copies.values()), scene, split)


def _wham(root: Path, split: Split) -> list[Path]:
    files = matching(root, r"high_res_wham/audio/[^/]+", "WHAM!48kHz's high_res_wham/audio/*.wav")
    table = files[0].parents[1] / "high_res_metadata.csv"
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            splits = {row["Filename"]: row["WHAM! Split"].lower() for row in csv.DictReader(file)}
    except (OSError, KeyError) as error:
        raise InputError(
            f"{table}: needed to leave out the test noise, and not readable ({error})"
        ) from error
    return [path for path in files if splits.get(path.name) == split]


def _corpus(part: str, root: Path, split: Split) -> list[Path]:
    return matching(root / split / part, ".+", "ROOT/{train,valid}/{speech,noise}")


def _speech_folder(root: Path, split: Split) -> list[Path]:
    files = matching(root, ".+", "recordings of clean speech")
    return split_by(files, speaker_in(root, files), split)


def _noise_folder(root: Path, split: Split) -> list[Path]:
    files = matching(root, ".+", "recordings of noise")
    if len(files) == 1:
        return files  # See `is_lone_noise`.
    return split_by(files, lambda path: path.relative_to(root).as_posix(), split)


Lister = Callable[[Path, Split], list[Path]]
CORPORA: dict[str, dict[str, Lister]] = {
    "speech": {
        "librispeech": _librispeech,
        "vctk": _vctk,
        "ears": _ears,
        "folder": _speech_folder,
        "corpus": functools.partial(_corpus, "speech"),
    },
    "noise": {
        "demand": _demand,
        "wham": _wham,
        "folder": _noise_folder,
        "corpus": functools.partial(_corpus, "noise"),
    },
}


def _files(root: str | Path, layout: str, split: Split, part: str) -> list[Path]:
    names = dict(zip(CORPORA, layout.partition("+")[::2], strict=True))
    if layout == "corpus":
        return _corpus(part, local_folder(root), split)
    if layout == "folders":
        files = CORPORA[part]["folder"](local_folder(root) / part, split)
    elif all(name in CORPORA[kind] for kind, name in names.items()):
        files = CORPORA[part][names[part]](local_folder(root), split)
    else:
        speech, noise = ("|".join(corpora) for corpora in CORPORA.values())
        raise InputError(f"unknown data.layout {layout!r}; expected corpus, folders or ({speech})+({noise})")
    if not files:
        raise InputError(f"{root}: one recording of {part} cannot serve both training and validation")
    return files


def speech_files(root: str | Path, layout: str, split: Split) -> list[Path]:
    """The clean speech of one split, sorted."""
    return _files(root, layout, split, "speech")


def noise_files(root: str | Path, layout: str, split: Split) -> list[Path]:
    """The noise of one split, sorted."""
    return _files(root, layout, split, "noise")


def is_lone_noise(root: str | Path, layout: str) -> bool:
    """Whether one recording is listed for both splits, and has to be parted in time."""
    own = layout == "folders" or layout.endswith("+folder")
    return own and noise_files(root, layout, "train") == noise_files(root, layout, "valid")


def optional_files(root: str | Path, layout: str, split: Split, part: str) -> list[Path]:
    """The "voices" or the "rooms" of one split, which only speech in the "corpus" layout can have."""
    folder = local_folder(root) / split / part
    return find_audio(folder) if layout.partition("+")[0] == "corpus" and folder.is_dir() else []
