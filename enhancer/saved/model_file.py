"""The model file: one `.safetensors` that describes itself. Reading it needs neither Flax nor Orbax."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

import numpy as np
import safetensors.numpy

from enhancer.saved.paths import Location, as_path, is_remote
from signal_core.atomic import atomic_path
from signal_core.errors import InputError
from signal_core.json_types import Json

if TYPE_CHECKING:
    import jax

type Params = Mapping[str, "Params | np.ndarray | jax.Array"]

FORMAT = "fracfusion-model"
FORMAT_VERSION = 1
SOWN = ("summaries", "intermediates")  # Flax collections that are outputs, and are never saved.
_MAX_HEADER_BYTES = 100_000_000  # The limit that the safetensors format sets.


class Provenance(TypedDict, total=False):
    """Where a model's weights came from. The first three are sections of the trainer's config."""

    data: Json
    loss: Json
    optimizer: Json
    train_only: str
    batch_size: int
    seed: int
    dtype: str
    steps: int
    seconds: float
    commit: str
    validation: dict[str, float]
    started_from: "Provenance"


@dataclasses.dataclass(frozen=True)
class SavedModel:
    """A trained model as plain data.

    Attributes:
      architecture: A name that `registry.build` knows.
      config: The architecture's settings, as JSON values.
      params: The tree under Flax's "params" key, with any other collection in it as "@NAME".
    """

    architecture: str
    config: dict[str, Json]
    params: Params = dataclasses.field(repr=False)
    provenance: Provenance = dataclasses.field(default_factory=lambda: Provenance())


def as_variables(params: Params) -> dict[str, Any]:
    """What `module.apply` takes."""
    others = {name[1:]: tree for name, tree in params.items() if name.startswith("@")}
    return {"params": {name: tree for name, tree in params.items() if not name.startswith("@")}, **others}


def as_params(variables: Mapping[str, Any]) -> Params:
    """The inverse of `as_variables`. What a call has only sown is left out."""
    others = {f"@{name}": tree for name, tree in variables.items() if name not in ("params", *SOWN)}
    return {**variables.get("params", {}), **others}


def flatten(tree: Params, prefix: str = "") -> dict[str, np.ndarray]:
    """The arrays of nested dictionaries, under names such as "encoder/kernel"."""
    flat: dict[str, np.ndarray] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}/")
        else:
            flat[prefix + name] = np.asarray(value, order="C")
    return flat


def _nest(flat: Mapping[str, np.ndarray]) -> Params:
    tree: dict[str, Any] = {}
    for name in sorted(flat):
        *parents, leaf = name.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[leaf] = flat[name]
    return tree


def checksum(tree: Params) -> str:
    """The CRC-32 of a tree's arrays, taken in the order of their names."""
    crc = 0
    for _, array in sorted(flatten(tree).items()):
        crc = zlib.crc32(array.tobytes(), crc)
    return f"{crc:08x}"


def describe(saved: SavedModel) -> dict[str, str]:
    """Everything but the weights, as a model file and a checkpoint both store it."""
    return {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "architecture": saved.architecture,
        "config": json.dumps(saved.config, sort_keys=True),
        "provenance": json.dumps(saved.provenance, sort_keys=True),
        "checksum": checksum(saved.params),
    }


def check_format(description: Any, path: Location) -> None:
    """Refuses a description that another program, or a later release, wrote."""
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path}: not a model of this library (another program wrote it)")
    version = str(description.get("format_version"))
    if not version.isdecimal():
        raise InputError(f"{path}: damaged (its format version is unreadable)")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path}: written in a newer format (version {version}; this release reads up to "
            f"{FORMAT_VERSION}); upgrade fracfusion-jax"
        )


def assemble(description: Mapping[str, Json], params: Params, path: Location) -> SavedModel:
    """The inverse of `describe`, given the weights that were stored with it."""
    try:
        config, provenance = (json.loads(str(description[name])) for name in ("config", "provenance"))
        saved = SavedModel(
            str(description["architecture"]), dict(config), params, cast(Provenance, dict(provenance))
        )
        intact = description["checksum"] == checksum(params)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged (its description is unreadable)") from error
    if not intact:
        raise InputError(f"{path}: damaged (the weights do not match their checksum)")
    return saved


def _read_description(path: Path) -> Any:
    """Reads the header alone, so that a large foreign file is refused at once."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = file.read(size) if size <= _MAX_HEADER_BYTES else b""
    if not header.startswith(b"{"):
        raise InputError(f"{path}: not a model file (expected .safetensors data)")
    try:
        return json.loads(header).get("__metadata__")
    except ValueError as error:
        raise InputError(f"{path}: damaged (its header is cut short or corrupt)") from error


def read_model_file(path: Location) -> SavedModel:
    path = as_path(path)
    try:
        description = _read_description(path)
        check_format(description, path)
        tensors = safetensors.numpy.load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except safetensors.SafetensorError as error:
        raise InputError(f"{path}: damaged (the weights are cut short or corrupt)") from error
    return assemble(description, _nest(tensors), path)


def write_model_file(path: Location, saved: SavedModel) -> None:
    """Writes `saved`. A reader sees the old file or the new one, never a part."""
    content = safetensors.numpy.save(flatten(saved.params), metadata=describe(saved))
    if is_remote(path):
        as_path(path).write_bytes(content)  # An object in a bucket appears whole or not at all.
        return
    with atomic_path(Path(path)) as temporary:
        temporary.write_bytes(content)
