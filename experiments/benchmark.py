"""Times every model through every interface, beside peers, and checks the project's speed targets.

python -m experiments.benchmark [--sections=python,command] [--output_dir=DIR]
"""

import shlex
import sys
from pathlib import Path

from absl import flags

from experiments import script
from experiments.benchmarks.plan import Plan
from experiments.benchmarks.run import benchmark, markdown
from experiments.benchmarks.sections import SECTIONS
from signal_core.errors import InputError


def _labelled_flag(name: str, text: str) -> flags.FlagHolder:
    holder = flags.DEFINE_multi_string(name, [], f"{text} May be repeated.")
    flags.register_validator(
        holder, lambda words: all(all(word.partition("=")) for word in words), "expected LABEL=VALUE"
    )
    return holder


_SECTIONS = flags.DEFINE_list("sections", list(SECTIONS), "Which parts to run.")
_OUTPUT = flags.DEFINE_string("output_dir", None, "Where benchmark.json and benchmark.md go.")
_MODELS = flags.DEFINE_multi_string(
    "model",
    [],
    "A model, or a config's .py file for untrained weights. May be repeated. The default is all bundled.",
)
_CONFIGS = flags.DEFINE_multi_string(
    "config", "fracfusion_fast", "'NAME|FILE [FIELD=VALUE ...]' to train with. May be repeated."
)
_TEST_SET = flags.DEFINE_string(
    "test_set", None, "A folder with clean/ and noisy/. The default is generated sound."
)
_CLIPS = flags.DEFINE_integer(
    "clips", Plan.clips, "Short files in the folder that is enhanced.", lower_bound=1
)
_EVALUATED = flags.DEFINE_integer(
    "evaluation_clips", Plan.evaluation_clips, "How many are scored.", lower_bound=1
)
_LONG = flags.DEFINE_float(
    "long_minutes",
    Plan.long_minutes,
    "The long file. Memory is taken on a fifth of it and on twice it.",
    lower_bound=0.1,
)
_TRAIN = flags.DEFINE_float(
    "train_seconds", Plan.train_seconds, "How long training is timed for.", lower_bound=0
)
_GRAPHS = _labelled_flag("peer_onnx", "LABEL=FILE of a graph from 16 kHz waveform to waveform.")
_STEPS = _labelled_flag("peer_streaming", "LABEL=FILE of a stateful ONNX graph that takes one hop at 16 kHz.")
_COMMANDS = _labelled_flag("peer_command", "LABEL=COMMAND that enhances {input} into {output}.")
_TRAINERS = _labelled_flag(
    "peer_training", "LABEL=COMMAND whose last word of output is audio-seconds a second."
)
_EXTRAS = _labelled_flag("extra", "LABEL=COMMAND of another benchmark, whose output joins the report.")


def _values(holder: flags.FlagHolder) -> dict[str, str]:
    return dict(word.split("=", 1) for word in holder.value)


def _commands(holder: flags.FlagHolder) -> dict[str, list[str]]:
    return {label: _words(command) for label, command in _values(holder).items()}


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text) or [text]
    except ValueError as error:
        raise InputError(f"cannot split {text!r} into words: {error}") from error


def main() -> None:
    plan = Plan(
        models=_MODELS.value,
        configs=[_words(config) for config in _CONFIGS.value if config],
        test_set=_TEST_SET.value,
        clips=_CLIPS.value,
        evaluation_clips=_EVALUATED.value,
        long_minutes=_LONG.value,
        train_seconds=_TRAIN.value,
        peer_graphs=_values(_GRAPHS),
        peer_steps=_values(_STEPS),
        peer_commands=_commands(_COMMANDS),
        peer_trainers=_commands(_TRAINERS),
        extras=_commands(_EXTRAS),
    )
    results = benchmark(plan, _SECTIONS.value, Path(_OUTPUT.value) if _OUTPUT.value else None)
    print(markdown(results))
    if results["failures"]:
        sys.exit(1)


if __name__ == "__main__":
    script.run(main)
