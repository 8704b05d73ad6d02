"""Writing checkpoints and resuming from them. `enhancer.saved.checkpoint` describes the layout."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

import jax
import numpy as np

from enhancer.saved import checkpoint
from enhancer.saved.model_file import SavedModel, checksum, describe
from experiments.training.update import State
from signal_core.errors import InputError

_STATE = "state"
_UNFINISHED = ".unfinished"


def _named_leaves(state: State) -> dict[str, np.ndarray]:
    """What the weights leave out. Flat names survive Orbax, which turns tuples into dictionaries."""
    leaves = jax.tree.leaves_with_path(state._replace(averaged={}))
    return {jax.tree_util.keystr(path, simple=True, separator="-"): leaf for path, leaf in leaves}


def steps(folder: Path) -> list[int]:
    return checkpoint.saved_steps(folder)


def save(folder: Path, state: State, saved: SavedModel) -> None:
    """Writes `folder/STEP` from host arrays. It gets that name only once it is whole."""
    partial = folder / f"{state.step}{_UNFINISHED}"
    leaves = _named_leaves(state)
    try:
        partial.mkdir(parents=True)
        writer = checkpoint.checkpointer()
        writer.save(partial / checkpoint.WEIGHTS, saved.params)
        writer.save(partial / _STATE, leaves)
        with (partial / checkpoint.DESCRIPTION).open("w") as file:
            json.dump(describe(saved) | {"state_checksum": checksum(leaves)}, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        partial.rename(folder / str(state.step))
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        shutil.rmtree(partial, ignore_errors=True)
        reason = getattr(error, "strerror", None) or str(error).split(" [source locations")[0]
        raise InputError(
            f"{folder}: cannot save step {state.step}; earlier steps are intact ({reason})"
        ) from error


def restore(folder: Path, template: State) -> State:
    """The state in one checkpoint, given a new state made from its weights."""
    leaves, names = checkpoint.read_tree(folder / _STATE), _named_leaves(template)
    if checksum(leaves) != checkpoint.read_json(folder / checkpoint.DESCRIPTION).get("state_checksum"):
        raise InputError(f"{folder}: damaged (the optimiser state does not match its checksum)")
    if leaves.keys() != names.keys():
        raise InputError(f"{folder}: its optimiser state is of another kind; start a new run with init_from")
    structure = jax.tree.structure(template._replace(averaged={}))
    return jax.tree.unflatten(structure, [leaves[name] for name in names])._replace(
        averaged=template.averaged
    )


def prune(folder: Path, keep: Collection[int]) -> None:
    """Removes the other steps, and whatever a killed run left unfinished."""
    for step in set(steps(folder)) - set(keep):
        # Renamed first, so that a kill cannot leave half a checkpoint under a good name.
        (folder / str(step)).rename(folder / f"{step}.old{_UNFINISHED}")
    for leftover in folder.glob(f"*{_UNFINISHED}"):
        shutil.rmtree(leftover)
