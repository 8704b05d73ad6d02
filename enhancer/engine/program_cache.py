"""What the command keeps between launches: compiled programs, and a few facts about the model."""

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import os
import pickle
import re
import time
from collections.abc import Callable
from pathlib import Path

import jax
from jax.experimental import serialize_executable
from jaxlib import xla_client

from enhancer.process import SCRIPTS, make_private
from enhancer.registry import home_package
from enhancer.saved.model_file import SavedModel, flatten
from signal_core.atomic import atomic_path

FACTS, COMPILED = "facts", "compiled"
# Environment variables that can change what is traced or compiled.
_SETTING = re.compile(r"(JAX|FLAX|XLA)_(?!.*(LOG|CACHE))")
_UNUSED_SECONDS = 30 * 24 * 3600


class ProgramCache:
    """What is derived from one model's code, under a key that covers all that it depends on.

    An entry that is missing, damaged or cannot be stored is simply made again.
    """

    def __init__(self, folder: Path, saved: SavedModel) -> None:
        self._folder = folder
        tree = sorted((name, array.shape, array.dtype.name) for name, array in flatten(saved.params).items())
        versions = [importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "numpy")]
        settings = sorted(item for item in os.environ.items() if _SETTING.match(item[0]))
        self._digest = hashlib.sha256(
            repr((saved.architecture, saved.config, tree, versions, settings)).encode()
        )
        # Another package's model may be built of our blocks.
        own = {"signal_core", "enhancer", "fracfusion_jax", "fno_jax"}
        for package in sorted({*own, home_package(saved.architecture)}):
            for source in _sources(package):
                self._digest.update(hashlib.sha256(source.read_bytes()).digest())

    def program(
        self, name: str, make: Callable[[], jax.stages.Compiled], device: jax.Device
    ) -> jax.stages.Compiled:
        made: list[jax.stages.Compiled] = []

        def serialised() -> bytes:
            made.append(make())
            return pickle.dumps(serialize_executable.serialize(made[0]))

        # Machines with different processors may share a home folder.
        topology = xla_client.get_topology_for_devices([device])
        describe = getattr(topology, "fingerprint", None) or topology.serialize  # Colab's JAX has the second.
        machine = describe(), device.client.platform_version
        stored = self.get(repr((name, machine)), serialised, COMPILED)
        if made:
            return made[0]
        code, inputs, outputs = pickle.loads(stored)
        return serialize_executable.deserialize_and_load(code, inputs, outputs, device.client, [device])

    def get(self, name: str, make: Callable[[], bytes], kind: str = FACTS) -> bytes:
        digest = self._digest.copy()
        digest.update(name.encode())
        path = self._folder / kind / digest.hexdigest()
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]
        content = make()
        with contextlib.suppress(OSError):
            make_private(self._folder)
            with atomic_path(path) as partial:
                partial.write_bytes(hashlib.sha256(content).digest() + content)
            self._drop_unused()
        return content

    def _drop_unused(self) -> None:
        """Every upgrade leaves entries that nothing will ask for again."""
        for entry in (
            entry for kind in (FACTS, COMPILED, SCRIPTS, "traced") for entry in self._folder.glob(f"{kind}/*")
        ):
            if entry.stat().st_atime < time.time() - _UNUSED_SECONDS:
                entry.unlink()


def _sources(package: str) -> list[Path]:
    """The files of a top-level package or module, found without importing it."""
    spec = importlib.util.find_spec(package)
    if spec is None:
        return []  # Building the model will say what is missing.
    if spec.submodule_search_locations:
        return sorted(path for each in spec.submodule_search_locations for path in Path(each).rglob("*.py"))
    return [Path(str(spec.origin))]
