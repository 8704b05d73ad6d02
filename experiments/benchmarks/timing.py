"""How a call is timed."""

import statistics
import time
from collections.abc import Callable

Row = dict[str, float | str]

_REPEATS = 5
_ENOUGH_SECONDS = 6.0


def time_calls(function: Callable[[], object]) -> dict[str, float]:
    """The first call, then the median of five more: fewer once they have taken six seconds."""
    wall: list[float] = []
    cpu: list[float] = []
    while len(wall) <= _REPEATS and sum(wall[1:]) < _ENOUGH_SECONDS:
        began, began_cpu = time.perf_counter(), time.process_time()
        function()
        wall.append(time.perf_counter() - began)
        cpu.append(time.process_time() - began_cpu)
    return {
        "first_seconds": wall[0],
        "seconds": statistics.median(wall[1:]),
        "cpu_seconds": statistics.median(cpu[1:]),
    }
