"""What a config must satisfy, how long it says to train, and what of it is recorded."""

import json
import math
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from experiments.configs.base import base_config
from experiments.training.optimizer import OPTIMIZERS, SCHEDULES
from signal_core.errors import InputError
from signal_core.losses import COMPRESSION

# These may change between the commands of one run. Any other difference makes it another experiment.
ADJUSTABLE = frozenset(
    {
        *("steps", "max_epochs", "budget_seconds", "stop_after_seconds", "max_bad_steps", "accumulate"),
        *("checkpoint_every", "keep_checkpoints", "log_every", "tensorboard", "loader", "loader_threads"),
        *("commit", "split_cpu", "validation.every", "validation.patience", "validation.media"),
    }
)
_AT_LEAST_ONE = (
    *("steps", "batch_size", "accumulate", "checkpoint_every", "keep_checkpoints", "log_every"),
    *("loader_threads", "max_bad_steps", "validation.batch_size", "optimizer.step_epochs"),
)
_BELOW_ONE = ("optimizer.ema_decay", "optimizer.b1", "optimizer.b2", "optimizer.muon_momentum")
_CHOICES = {
    "optimizer.name": OPTIMIZERS,
    "optimizer.schedule": SCHEDULES,
    "dtype": ("float32", "bfloat16"),
    "loader": ("auto", "tf.data", "threads"),
}


def as_json(config: ConfigDict) -> dict[str, Any]:
    return json.loads(json.dumps(config.to_dict(), default=str))


def _dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _dotted(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


def check(config: ConfigDict) -> None:
    """Refuses settings that would fail late, or train wrongly without a word."""
    flat, defaults = _dotted(as_json(config)), _dotted(as_json(base_config()))
    for name, value in flat.items():
        if name.startswith(("model.", "data.", "loss.", "validation.data.")):
            continue  # Checked by whatever they configure.
        if name not in defaults:
            raise InputError(f"config has no setting {name}")
        least, below = int(name in _AT_LEAST_ONE), 1 if name in _BELOW_ONE else math.inf
        if isinstance(value, int | float) and not least <= value < below:
            raise InputError(f"config.{name} must be at least {least} and below {below}, not {value}")
        if name in _CHOICES and value not in _CHOICES[name]:
            raise InputError(f"config.{name} must be one of {', '.join(_CHOICES[name])}, not {value!r}")
    if not config.epoch_examples and (config.max_epochs or config.optimizer.schedule == "step"):
        raise InputError("max_epochs and the step schedule count epochs: set config.epoch_examples")


def changed_at_init(config: ConfigDict) -> list[str]:
    return [name.strip() for name in config.init_changes.split(",") if name.strip()]


def check_flags(config: ConfigDict, flags: Iterable[str]) -> None:
    """Refuses a `--config.FLAG` that `init_from` would overrule."""
    for flag in flags:
        if config.init_from and _is_overruled(config, flag):
            name = flag.removeprefix("model.")
            advice = "" if flag == "architecture" else f", or add --config.init_changes={name} to change it"
            raise InputError(f"{flag} comes from init_from={config.init_from}: leave it out{advice}")


def _is_overruled(config: ConfigDict, setting: str) -> bool:
    section, _, name = setting.partition(".")
    return section in ("architecture", "model") and name.partition("[")[0] not in changed_at_init(config)


def step_limit(config: ConfigDict) -> int:
    """The run's total, before any wall-clock budget."""
    if not config.max_epochs:
        return config.steps
    return min(config.steps, math.ceil(config.max_epochs * config.epoch_examples / config.batch_size))


def differences(saved: Mapping[str, Any], config: ConfigDict) -> list[str]:
    """The settings that make `config` another experiment than `saved`, in words."""
    # A setting newer than the saved run had its default there.
    defaults = _dotted(as_json(base_config())) | {"loss.compression": COMPRESSION}
    old, new = defaults | _dotted(saved), defaults | _dotted(as_json(config))
    # The architecture's own are taken from the checkpoint, so a newer one changes nothing.
    newer = {name for name in new.keys() - old.keys() if name.startswith("model.")}
    names = sorted((old.keys() | new.keys()) - ADJUSTABLE - newer)
    names = [name for name in names if not (config.init_from and _is_overruled(config, name))]
    changed = [name for name in names if old.get(name) != new.get(name)]
    return [f"{name} was {old.get(name)!r} and is now {new.get(name)!r}" for name in changed]


def without_paths(value: Any) -> Any:
    """Cuts paths to their last part. A model file travels, and should not show its maker's folders."""
    if isinstance(value, dict):
        return {name: without_paths(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item) for item in value]
    return Path(value).name if isinstance(value, str) else value


def commit(config: ConfigDict) -> str:
    """The commit of this library's checkout, marked "-dirty" if it has been edited."""
    root = Path(__file__).parents[2]
    # An installed copy may lie inside some other project's repository.
    if config.commit or not (root / ".git").exists():
        return config.commit or "unknown"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
