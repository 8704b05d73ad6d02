"""Paths that may lie in a bucket."""

import os
from pathlib import Path
from typing import cast

Location = str | os.PathLike[str]


def is_remote(location: Location) -> bool:
    return "://" in str(location)


def as_path(location: Location) -> Path:
    if not is_remote(location):
        return Path(location).expanduser()
    from etils.epath import backend, gpath

    class InABucket(gpath.PosixGPath):
        # Where TensorFlow is installed, epath hands it every URL, and it has no driver for S3 or Azure.
        _backend = backend.fsspec_backend

    return cast(Path, InABucket(location))
