"""What is compared: models, folders of other tools' output, and the two baselines."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from experiments.evaluation.clips import CLEAN, NOISY, Audio, Clip
from signal_core.errors import InputError

Enhance = Callable[[Audio, int], Audio]
System = Enhance | Path

HIGH_PASS = "highpass_60hz"
BASELINES = (NOISY, HIGH_PASS)


def high_pass(audio: Audio, rate: int) -> Audio:
    """A fourth-order Butterworth filter at 60 Hz, run forward and back so that it has no phase."""
    from scipy import signal

    sections = signal.butter(4, 60, "highpass", fs=rate, output="sos")
    return signal.sosfiltfilt(sections, audio, axis=0, padlen=min(len(audio) - 1, rate // 10))


def check_labels(systems: Mapping[str, System]) -> None:
    if taken := [label for label in systems if label in (CLEAN, *BASELINES)]:
        raise InputError(f"the label {taken[0]!r} is the evaluator's own; give that system another")


def open_systems(models: Sequence[str], folders: Sequence[str]) -> dict[str, System]:
    """Systems from command-line words, each `PATH` or `LABEL=PATH`.

    Commas separate models, and `none` is left out. With no words at all, the system is the `speech` model.
    """
    models = [part for word in models for part in ([word] if Path(word).exists() else word.split(","))]
    models = models or ([] if folders else ["speech"])
    words = [(word, True) for word in models if word != "none"] + [(word, False) for word in folders]
    labelled = [_split_label(word) for word, _ in words]
    labels = [label for label, _ in labelled]
    systems: dict[str, System] = {}
    for (label, location), (word, is_model) in zip(labelled, words, strict=True):
        if labels.count(label) > 1 or label in (CLEAN, *BASELINES):
            label = word
        if label in systems:
            raise InputError(f"{word} is given twice")
        if is_model:
            import enhancer  # JAX is needed only once there is a model.

            systems[label] = enhancer.load(location)
        else:
            systems[label] = Path(location).expanduser()
    return systems


def _split_label(word: str) -> tuple[str, str]:
    label, _, location = word.partition("=")
    if label and location and "/" not in label and not Path(word).exists():
        return label, location
    return Path(word).absolute().name.removesuffix(".safetensors"), word


def render(
    clip: Clip, systems: Mapping[str, System], sample_rate: int | None
) -> tuple[dict[str, Audio], int]:
    """The clean version of `clip`, if any, then the noisy one, then each system's."""
    files, rate = clip.read(sample_rate)
    noisy = files[NOISY]
    versions = {role: files[role] for role in (CLEAN, NOISY) if role in files}
    for label, system in systems.items():
        if isinstance(system, Path):
            versions[label] = files[label]
            continue
        try:
            # A copy, so that a system that works in place cannot change what the others are given.
            versions[label] = np.asarray(system(noisy.copy(), rate)) if len(noisy) else noisy
        except InputError as error:
            raise InputError(f"{label} on {clip.paths[NOISY]}: {error}") from error
        if versions[label].shape != noisy.shape:
            raise InputError(
                f"{label} turned {clip.name} of shape {noisy.shape} into {versions[label].shape}"
            )
    return versions, rate
