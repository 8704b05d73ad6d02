"""Tunes a model on your own recordings, and says whether that helped. The same command resumes.

python -m experiments.fine_tune --workdir=DIR --clean_dir=DIR --noisy_dir=DIR
python -m experiments.fine_tune --workdir=DIR --speech_dir=DIR --noise_dir=DIR
python -m experiments.fine_tune --workdir=DIR --noise_dir=DIR --corpus=DIR
"""

from absl import flags

from experiments import script

_MODEL = flags.DEFINE_string("model", "speech", "A bundled name, a model file or a workdir, to start from.")
_WORKDIR = flags.DEFINE_string("workdir", None, "The run's folder.", required=True)
_FOLDERS = {
    "clean": flags.DEFINE_string("clean_dir", "", "Clean recordings."),
    "noisy": flags.DEFINE_string("noisy_dir", "", "The same with noise, aligned and under the same names."),
    "speech": flags.DEFINE_string("speech_dir", "", "Clean speech, to mix with the noise."),
    "noise": flags.DEFINE_string("noise_dir", "", "Noise, with nobody speaking."),
    "corpus": flags.DEFINE_string("corpus", "", "In place of --speech_dir: see experiments.download."),
}
_STEPS = flags.DEFINE_integer("steps", 1000, "Of six examples each.", lower_bound=1)
_RATE = flags.DEFINE_float("learning_rate", 3e-4, "At its peak.", lower_bound=0)
flags.register_validator(_WORKDIR, lambda path: path != "", "--workdir is empty")


def main() -> None:
    from experiments import fine_tuning
    from experiments.training import loop, parallel

    recordings = fine_tuning.Recordings(**{name: flag.value for name, flag in _FOLDERS.items()})
    config = fine_tuning.config_for(_MODEL.value, recordings, _STEPS.value, _RATE.value)
    parallel.split_cpu(config)
    loop.train_to_the_end(config, _WORKDIR.value)
    print(fine_tuning.report(_WORKDIR.value))


if __name__ == "__main__":
    script.run(main)
