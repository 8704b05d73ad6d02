import numpy as np
import pytest
import soundfile

from experiments.evaluation.recognition import word_error_rates
from experiments.evaluation.transcripts import read_transcripts
from signal_core.errors import InputError


class ByLevel:
    """Hears a sentence chosen by the clip's level."""

    def transcribe(self, clips):
        sentences = {0: "", 1: "The cat sat down.", 2: "the bat sat down now"}
        return [sentences[round(10 * float(clip.max()))] for clip in clips]

    def normalise(self, text):
        return text.lower().strip(".")


def test_errors_are_pooled_over_words(tmp_path):
    for name in ("a", "b"):
        soundfile.write(tmp_path / f"{name}.wav", np.full(800, 0.2), 16_000)
    (tmp_path / "text.txt").write_text(
        "a THE CAT SAT DOWN\r\n\r\nb\tTHE CAT SAT DOWN NOW THEN\r\n", "utf-8-sig"
    )
    systems = {"better": lambda audio, rate: audio / 2, "mute": lambda audio, rate: audio * 0}
    result = word_error_rates(systems, ByLevel(), tmp_path / "text.txt", tmp_path)["systems"]
    assert {label: row["wer"] for label, row in result.items()} == {"noisy": 0.4, "better": 0.2, "mute": 1.0}
    assert result["better"]["change_ci95"] == pytest.approx([-0.5, 0])


def test_a_librispeech_folder_holds_its_transcripts(tmp_path):
    (tmp_path / "1/2").mkdir(parents=True)
    (tmp_path / "1/2/1-2.trans.txt").write_text("1-2-0 GOOD DAY\n")
    assert read_transcripts(tmp_path, ["1/2/1-2-0"]) == {"1/2/1-2-0": "GOOD DAY"}
    with pytest.raises(InputError, match="no row for 1/2/1-2-1"):
        read_transcripts(tmp_path, ["1/2/1-2-1"])
