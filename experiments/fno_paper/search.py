"""The paper's time-boxed search over depth and modes. Each candidate is a run of the common trainer.

python -m experiments.fno_paper.search --config=experiments/configs/fno_paper.py --workdir=runs/search \\
    --config.data.root=LIBRISPEECH --config.data.noise_root=DEMAND
"""

import copy
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from absl import flags
from ml_collections import ConfigDict, config_flags

from enhancer.model_file import read_model_file
from experiments import script
from experiments.tables import markdown_table
from experiments.training.loop import train
from signal_core.errors import InputError


class Trial(NamedTuple):
    layers: int
    modes: int
    steps: int
    si_sdr: float


def search(
    config: ConfigDict,
    workdir: str | Path,
    layers: Sequence[int],
    modes: Sequence[int],
    seconds: float = 300.0,
) -> list[Trial]:
    """Trains every combination for an equal share of `seconds`. Returns them best first.

    Time is what is equal, so a smaller network takes more steps. Finished candidates are not trained again.
    """
    if config.architecture != "fno" or config.init_from or not config.validation.examples:
        raise InputError("the search needs a config that trains an fno from scratch, with validation")
    if min(*layers, *modes, seconds) <= 0:
        raise InputError("layers, modes and seconds must all be positive")
    candidates, trials = list(itertools.product(layers, modes)), []
    for depth, kept in candidates:
        candidate = copy.deepcopy(config)
        candidate.model.update(layers=depth, modes=kept)
        candidate.budget_seconds = seconds / len(candidates)
        candidate.validation.best = "si_sdr"
        outcome = train(candidate, Path(workdir, f"layers_{depth}_modes_{kept}"))
        if outcome.ending == "paused":
            raise InputError("the search was interrupted; the same command resumes it")
        scores = read_model_file(outcome.model_file).provenance["validation"]
        trials.append(Trial(depth, kept, outcome.step, scores.get("si_sdr", -math.inf)))
    return sorted(trials, key=lambda trial: -trial.si_sdr)


def main() -> None:
    given = flags.FLAGS
    trials = search(
        given.config, given.workdir, [*map(int, given.layers)], [*map(int, given.modes)], given.seconds
    )
    rows = [[*map(str, trial[:3]), f"{trial.si_sdr:.2f}"] for trial in trials]
    print(markdown_table([["Layers", "Modes", "Steps", "Validation SI-SDR"], *rows]))
    print(f"Best: --config.model.layers={trials[0].layers} --config.model.modes={trials[0].modes}")


if __name__ == "__main__":
    config_flags.DEFINE_config_file("config", None, "The settings that the candidates share.")
    flags.DEFINE_string("workdir", None, "Each candidate gets a folder in this one.")
    flags.DEFINE_list("layers", ["4", "10"], "The depths to try.")
    flags.DEFINE_list("modes", ["16", "48", "96"], "The mode counts to try.")
    flags.DEFINE_float("seconds", 300.0, "The time for all candidates together.")
    flags.mark_flags_as_required(["config", "workdir"])
    for name in ("layers", "modes"):
        flags.register_validator(
            name, lambda words: bool(words) and all(map(str.isdecimal, words)), "expected numbers"
        )
    script.run(main)
