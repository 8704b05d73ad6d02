"""Running a command, or one of this package's functions, in a process whose cost is measured."""

import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from signal_core.errors import InputError

_TIMEOUT_SECONDS = 1800
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Failed(Exception):
    """A measured process did not succeed."""


class Finished(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_command(arguments: Sequence[Any], environment: Mapping[str, str] | None = None) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        variables = {"ORT_DISABLE_TELEMETRY": "1", **os.environ, **(environment or {})}
        began = time.perf_counter()
        try:
            child = subprocess.Popen(
                [str(word) for word in arguments], stdout=output, stderr=errors, env=variables
            )
        except OSError as error:
            raise Failed(f"{arguments[0]}: {error.strerror}") from error
        watchdog = threading.Timer(_TIMEOUT_SECONDS, child.kill)
        watchdog.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)  # Unlike `wait`, it gives this one child's usage.
            seconds, child.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        finally:
            watchdog.cancel()
            child.kill()
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise Failed(f"status {child.returncode}: {errors.read().strip().rpartition(chr(10))[2]}")
        peak_mb = usage.ru_maxrss * _MAXRSS_BYTES / 1e6
        return Finished(output.read(), seconds, usage.ru_utime + usage.ru_stime, peak_mb)


def call(function: str, environment: Mapping[str, str], **arguments: Any) -> tuple[Any, Finished]:
    """The result of `function`, "module:name" in this package. Arguments and result travel as JSON."""
    words = [sys.executable, "-m", __name__, function, json.dumps(arguments, default=str)]
    finished = run_command(words, environment)
    return json.loads(finished.output.splitlines()[-1]), finished


if __name__ == "__main__":
    try:
        result = pkgutil.resolve_name(f"{__package__}.{sys.argv[1]}")(**json.loads(sys.argv[2]))
    except InputError as error:
        sys.exit(str(error))
    print("\n" + json.dumps(result))
