"""How every script starts and ends.

A script defines its flags at the top, imports inside `main` whatever those do not need, so that --help
answers at once, and ends with `script.run(main)`.
"""

import sys
from collections.abc import Callable
from typing import NoReturn

from absl import app, flags, logging

from enhancer import process
from signal_core.errors import InputError

_config_flags: list[flags.FlagHolder] = []


def config_flag(text: str, required: bool = True) -> flags.FlagHolder:
    """Defines --config=FILE, and with it --config.FIELD=VALUE."""
    from ml_collections import config_flags

    holder = config_flags.DEFINE_config_file("config", None, text)
    _config_flags.append(holder)
    if required:
        flags.mark_flag_as_required(holder)
    return holder


def overridden(holder: flags.FlagHolder) -> list[str]:
    """The fields of a config that were given as flags."""
    from ml_collections import config_flags

    return list(config_flags.get_override_values(flags.FLAGS[holder.name]))


def _wrong_usage(message: str) -> NoReturn:
    print("error:", *message.replace(r"\n", " ").split(), file=sys.stderr)
    sys.exit(2)


def _parse(argv: list[str]) -> list[str]:
    try:
        rest = flags.FLAGS(argv)
        for holder in _config_flags:
            if holder.value is not None:
                holder.value.lock()  # A config file that did not load says so at its first use.
    except flags.Error as error:
        _wrong_usage(f"{error} (see --help)")
    except (OSError, AttributeError, LookupError, InputError) as error:  # How config flags fail.
        _wrong_usage(f"cannot apply --config: {error}")
    if rest[1:]:
        _wrong_usage(f"unexpected argument {rest[1]!r} (see --help)")
    return rest


def run(main: Callable[[], object]) -> None:
    """Parses the flags and calls `main`. A user's mistake is one line: status 1, or 2 for wrong usage."""

    def call(_: list[str]) -> None:
        if not flags.FLAGS["verbosity"].present:
            logging.set_verbosity(logging.WARNING)
            # Orbax narrates every save there, and prints the traceback of errors that it also raises.
            logging.get_absl_logger().setLevel("CRITICAL")
        process.prepare_for_experiments(
            any(each.value and each.value.get("split_cpu") for each in _config_flags)
        )
        process.keep_compiled_programs()  # Not sooner: --help should not wait for JAX.
        try:
            main()
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt as interruption:
            # A shell's status for that signal, so that `train && evaluate` does not score an unfinished run.
            sys.exit(128 + getattr(interruption, "signal", 2))

    app.run(call, flags_parser=_parse)
