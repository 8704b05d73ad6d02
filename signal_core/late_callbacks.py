"""Keeps a failed checkpoint read or write to one line. For scripts; the library never calls this."""

import sys


def hide_late_callbacks() -> None:
    """When one array fails, Orbax closes its event loop, and the others each print a traceback."""
    report = sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            report(unraisable)

    sys.unraisablehook = hook
