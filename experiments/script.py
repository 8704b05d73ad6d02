"""How every absl script starts and ends."""

import sys
from collections.abc import Callable

from absl import app, flags, logging

from signal_core.errors import InputError
from signal_core.late_callbacks import hide_late_callbacks


def run(main: Callable[[], object]) -> None:
    """Parses the flags and calls `main`. A user's mistake is one line: status 1, or 2 for wrong usage."""

    def parse(argv: list[str]) -> list[str]:
        try:
            return flags.FLAGS(argv)
        except flags.Error as error:
            print(f"error: {error} (see --help)", file=sys.stderr)
            sys.exit(2)

    def call(argv: list[str]) -> None:
        if argv[1:]:
            print(f"error: unexpected argument {argv[1]!r} (see --help)", file=sys.stderr)
            sys.exit(2)
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.WARNING)
            # Orbax narrates every save there, and prints the traceback of errors that it also raises.
            logging.get_absl_logger().setLevel("CRITICAL")
        try:
            main()
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)

    hide_late_callbacks()
    app.run(call, flags_parser=parse)
