"""Reading the checkpoints of a training run.

WORKDIR/checkpoints/STEP/ holds `model.json` (the description that a model file has), `weights/` (the
averaged parameters) and `state/` (what only the trainer needs). The last two are Orbax checkpoints of
host arrays, so they record no devices. WORKDIR/validation.json names the best step.
"""

import contextlib
import json
import tempfile
from pathlib import Path
from typing import Any

from enhancer.saved.model_file import Params, SavedModel, assemble, check_format
from enhancer.saved.paths import Location, as_path, is_remote
from signal_core.errors import InputError
from signal_core.json_types import Json

CHECKPOINTS = "checkpoints"
MODEL_FILE = "model.safetensors"
VALIDATION_FILE = "validation.json"
DESCRIPTION = "model.json"
WEIGHTS = "weights"


def saved_steps(checkpoints: Path) -> list[int]:
    """The steps with a finished checkpoint, in order. An unfinished one has a longer name."""
    if not checkpoints.is_dir():
        return []
    return sorted(int(entry.name) for entry in checkpoints.iterdir() if entry.name.isdecimal())


def read_json(path: Path) -> dict[str, Json]:
    with contextlib.suppress(ValueError):
        if isinstance(record := json.loads(path.read_text()), dict):
            return record
    raise InputError(f"{path}: damaged (not a JSON object)")


def checkpointer() -> Any:
    """An Orbax checkpointer that works in this process alone, even when it is one of several."""
    import jax
    import orbax.checkpoint as ocp  # Slow to import, and a model file does without it.

    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def read_tree(folder: Path) -> Params:
    """The nested dictionaries of NumPy arrays in an Orbax folder."""
    if is_remote(folder) and folder.is_dir():
        # Orbax has bucket drivers of its own, with other schemes and credentials than fsspec's.
        with tempfile.TemporaryDirectory() as local:
            _copy_folder(folder, Path(local))
            return _restore(Path(local), folder)
    return _restore(folder, folder)


def _copy_folder(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.is_dir():
            _copy_folder(entry, target / entry.name)
        else:
            (target / entry.name).write_bytes(entry.read_bytes())


def _restore(local: Path, folder: Path) -> Params:
    reader = checkpointer()
    try:
        return reader.restore(local.resolve())  # Orbax takes absolute paths only.
    except Exception as error:  # Orbax and TensorStore raise many types, the bare Exception among them.
        raise InputError(f"{folder.parent}: damaged (its {folder.name} folder cannot be read)") from error


def read_checkpoint(folder: Location) -> SavedModel:
    """The averaged weights in one checkpoint."""
    folder = as_path(folder)
    if not (folder / DESCRIPTION).exists():
        raise InputError(f"{folder}: damaged, or another program's checkpoint (it has no {DESCRIPTION})")
    description = read_json(folder / DESCRIPTION)
    check_format(description, folder)
    return assemble(description, read_tree(folder / WEIGHTS), folder)
