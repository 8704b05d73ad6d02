"""Mixes a test set for experiments.evaluate. The same folders and seed give the same set.

python -m experiments.mix_test_set --speech_dir=DIR --noise_dir=DIR [--rooms_dir=DIR] --output_dir=DIR
"""

import math
from pathlib import Path

from absl import flags

from experiments import script

_SPEECH = flags.DEFINE_string("speech_dir", None, "Clean speech.", required=True)
_NOISE = flags.DEFINE_string("noise_dir", None, "Noise.", required=True)
_ROOMS = flags.DEFINE_string("rooms_dir", None, "Impulse responses.")
_OUTPUT = flags.DEFINE_string("output_dir", None, "A new or empty folder.", required=True)
_SNR = flags.DEFINE_multi_float("snr_db", [0, 5, 10, 15, 20], "Repeat it for each SNR to draw from.")
_SETTINGS: list[flags.FlagHolder] = [
    flags.DEFINE_integer("count", 200, "Clips.", 1, 99_999),
    flags.DEFINE_integer("seed", 0, "Of every random choice.", lower_bound=0),
    flags.DEFINE_integer("sample_rate", 16000, "In hertz.", 8000, 192_000),
    flags.DEFINE_float("seconds", 6.0, "The longest clip.", 0.1, 600),
    flags.DEFINE_float("room_share", 1 / 3, "The share of clips that are in a room.", 0, 1),
    flags.DEFINE_enum("reference", "heard", ["heard", "dry"], "Whether the clean file has the room."),
    _SNR,
]
flags.register_validator(_SNR, lambda values: all(map(math.isfinite, values)), "an SNR must be finite")


def main() -> None:
    from experiments.evaluation.mixing import Mix, mix_test_set

    mix = Mix(**{flag.name: flag.value for flag in _SETTINGS})
    rooms = Path(_ROOMS.value) if _ROOMS.value else None
    mix_test_set(Path(_SPEECH.value), Path(_NOISE.value), rooms, Path(_OUTPUT.value), mix)


if __name__ == "__main__":
    script.run(main)
