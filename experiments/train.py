"""Trains a model, or resumes its run.

python -m experiments.train --config=experiments/configs/NAME.py --workdir=DIR [--config.FIELD=VALUE ...]
"""

from absl import flags

from experiments import script

_CONFIG = script.config_flag("A file whose get_config() returns the settings.")
_WORKDIR = flags.DEFINE_string("workdir", None, "The run's folder. A run in it is resumed.", required=True)
_COORDINATOR = flags.DEFINE_string(
    "coordinator", None, "For several hosts: HOST:PORT where process 0 listens."
)
_COUNT = flags.DEFINE_integer("process_count", 1, "For several hosts: how many processes there are.")
_ID = flags.DEFINE_integer("process_id", 0, "For several hosts: this process's number, from 0.")
flags.register_validator(_WORKDIR, lambda path: path != "", "--workdir is empty")
flags.register_multi_flags_validator(
    [_COORDINATOR, _COUNT],
    lambda given: given["process_count"] == 1 or bool(given["coordinator"]),
    "several processes need --coordinator",
)


def main() -> None:
    from experiments.training import hosts, loop, parallel, settings

    settings.check_flags(_CONFIG.value, script.overridden(_CONFIG))
    if _COORDINATOR.value:
        hosts.join(_COORDINATOR.value, _COUNT.value, _ID.value)
    else:
        parallel.split_cpu(_CONFIG.value)
    if signal := loop.train(_CONFIG.value, _WORKDIR.value).signal:
        raise loop.Paused(signal)


if __name__ == "__main__":
    script.run(main)
