"""Writes one of the radio datasets as pairs of .npy files.

python -m experiments.radio_pairs --dataset=modulated_-10db --count=1000 --output_dir=DIR
"""

from pathlib import Path

from absl import flags

from data_pipelines.radio.source import DATASETS, MIXES, make_source
from experiments import script
from experiments.radio.pairs import write_pairs

_DATASET = flags.DEFINE_enum("dataset", None, [*DATASETS, *MIXES], "Which dataset.", required=True)
_OUTPUT = flags.DEFINE_string("output_dir", None, "A new or empty folder.", required=True)
_COUNT = flags.DEFINE_integer("count", 100, "How many pairs.", lower_bound=1)
_SPLIT = flags.DEFINE_enum("split", "test", ["train", "valid", "test"], "Each split has its own examples.")
_SEED = flags.DEFINE_integer("seed", 0, "The same seed gives the same examples.")
_SAMPLES = flags.DEFINE_integer("samples", 0, "The length of an example; 0 is the dataset's own.")
_FIXED = flags.DEFINE_bool("fixed_signals", False, "One clean waveform for each kind of signal.")
_IQ = flags.DEFINE_bool("iq", False, "Complex examples.")
_BACKGROUND = flags.DEFINE_string("background", "", "A noise recording, in place of the synthetic stand-in.")


def main() -> None:
    source = make_source(
        _SPLIT.value,
        dataset=_DATASET.value,
        root=_BACKGROUND.value,
        samples=_SAMPLES.value,
        fixed_signals=_FIXED.value,
        iq=_IQ.value,
    )
    write_pairs(source, Path(_OUTPUT.value), _COUNT.value, _SEED.value)
    print(f"Wrote {_COUNT.value} pairs to {_OUTPUT.value}")


if __name__ == "__main__":
    script.run(main)
