"""From what a user calls a model (a bundled name, a file, a workdir, a checkpoint) to its weights."""

from pathlib import Path
from typing import Literal

from enhancer.saved import checkpoint
from enhancer.saved.model_file import SavedModel, read_model_file
from enhancer.saved.paths import Location, as_path
from signal_core.errors import InputError

Step = int | Literal["best", "latest"]

BUNDLED = Path(__file__).parents[1] / "weights"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.safetensors"))


def open_model(name_or_path: Location, step: Step | str = "best") -> SavedModel:
    """Opens a bundled model, a model file, a training workdir or one of its checkpoints.

    A bundled name wins over a path of the same spelling: write "./speech" for the path. `step` chooses
    among a workdir's checkpoints.
    """
    if step not in ("best", "latest") and not str(step).isdecimal():
        raise InputError(f"step must be 'best', 'latest' or a step number, not {step!r}")
    if name_or_path == "":  # An unset shell variable, which would otherwise mean the current folder.
        raise InputError("the model's name is empty")
    if name_or_path in bundled_names():
        name_or_path = BUNDLED / f"{name_or_path}.safetensors"
    try:
        return _open_path(as_path(name_or_path), step)
    except OSError as error:
        raise InputError(f"{name_or_path}: {error.strerror or error}") from error
    except ImportError as error:  # A bucket needs its own fsspec driver, and the message names it.
        raise InputError(f"{name_or_path}: {error}") from error


def _open_path(path: Path, step: Step | str) -> SavedModel:
    if not path.exists():
        names = ", ".join(bundled_names()) or "none"
        raise InputError(f"{path}: no such model file or folder (the bundled models are: {names})")
    if not path.is_dir():
        saved = read_model_file(path)
    elif any((path / name).exists() for name in (checkpoint.DESCRIPTION, "_CHECKPOINT_METADATA")):
        saved = checkpoint.read_checkpoint(path)
    else:
        return _open_run(path, step)
    if step not in ("best", "latest") and int(step) != saved.provenance.get("steps"):
        raise InputError(f"{path}: holds one set of weights, not those of step {step}")
    return saved


def _open_run(path: Path, step: Step | str) -> SavedModel:
    """`path` is a workdir or its folder of checkpoints."""
    if step == "best" and (path / checkpoint.MODEL_FILE).exists():
        return read_model_file(path / checkpoint.MODEL_FILE)
    folder = path / checkpoint.CHECKPOINTS if (path / checkpoint.CHECKPOINTS).exists() else path
    steps = checkpoint.saved_steps(folder)
    if not steps:
        raise InputError(f"{path}: no checkpoint here (expected a training workdir or a model file)")
    validation = folder.parent / checkpoint.VALIDATION_FILE
    if step == "best" and validation.exists():
        if not isinstance(best := checkpoint.read_json(validation).get("best_step"), int):
            raise InputError(f"{validation}: damaged (it names no best step)")
        step = best
    elif step in ("best", "latest"):
        step = steps[-1]
    if int(step) not in steps:
        raise InputError(f"{path}: no checkpoint of step {step}; it has {', '.join(map(str, steps))}")
    return checkpoint.read_checkpoint(folder / str(int(step)))
