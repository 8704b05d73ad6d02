"""Writes that either happen whole or leave no trace."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a hidden neighbour of `path` to write, which becomes `path` if the block succeeds.

    The neighbour has the same suffix, for libraries that choose a format by it. Missing folders are made.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not built on the whole name, which may already be as long as the file system allows.
    partial = path.with_name(f".partial-{os.urandom(8).hex()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
