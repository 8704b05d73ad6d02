"""Trains a model, or resumes its run.

python -m experiments.train --config=experiments/configs/NAME.py --workdir=DIR [--config.FIELD=VALUE ...]
"""

import importlib.util
import sys
from typing import NoReturn

from absl import flags
from ml_collections import config_flags

from experiments import script
from signal_core.allocator import keep_freed_memory


def _refuse_config(error: Exception) -> NoReturn:
    print("error: cannot apply --config:", *str(error).replace(r"\n", " ").split(), file=sys.stderr)
    sys.exit(2)


def main() -> None:
    try:
        flags.FLAGS.config.lock()  # A config file that did not load says so at its first use.
    except OSError as error:
        _refuse_config(error)
    # With an accelerator there is little to gain, and its many compiler threads would share one lock.
    if not any(map(importlib.util.find_spec, ("jax_plugins", "libtpu"))):
        keep_freed_memory()
    # Imported here so that --help and a mistyped flag answer at once.
    from experiments.training import loop, parallel

    if flags.FLAGS.coordinator:
        parallel.join_hosts(flags.FLAGS.coordinator, flags.FLAGS.process_count, flags.FLAGS.process_id)
    else:
        parallel.split_cpu(flags.FLAGS.config)
    outcome = loop.train(flags.FLAGS.config, flags.FLAGS.workdir)
    if outcome.signal:
        sys.exit(128 + outcome.signal)  # So that `train && evaluate` does not score an unfinished run.


if __name__ == "__main__":
    config_flags.DEFINE_config_file("config", None, "A file whose get_config() returns the settings.")
    flags.DEFINE_string("workdir", None, "The run's folder. A run already in it is resumed.")
    flags.DEFINE_string("coordinator", None, "For several hosts: HOST:PORT where process 0 listens.")
    flags.DEFINE_integer("process_count", 1, "For several hosts: how many processes there are.")
    flags.DEFINE_integer("process_id", 0, "For several hosts: this process's number, from 0.")
    flags.mark_flags_as_required(["config", "workdir"])
    flags.register_validator("workdir", lambda path: path != "", "--workdir is empty")
    flags.register_multi_flags_validator(
        ["coordinator", "process_count"],
        lambda given: given["process_count"] == 1 or bool(given["coordinator"]),
        "several processes need --coordinator",
    )
    try:
        script.run(main)
    except (OSError, AttributeError, KeyError, IndexError) as error:
        if flags.FLAGS.is_parsed():
            raise
        _refuse_config(error)  # How config flags report an unknown field.
