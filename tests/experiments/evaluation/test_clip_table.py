"""Conditions and transcripts as people save them."""

import pytest

from experiments.evaluation.conditions import group_clips, read_conditions
from experiments.evaluation.transcripts import read_transcripts
from signal_core.errors import InputError

NAMES = ["a", "day/b 2"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "table"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "file,snr_db,mic\na,17.5,café\nday/b 2,-5,lapel\n",
        "\ufeffFile;SNR;Mic\r\na.wav;17,5;café\r\nday\\b 2.WAV;-5,0;lapel\r\n;;\r\n",
        "filename\tSNR (dB)\tmic\t\na.flac\t17.5 dB\tcafe\u0301\t\nb 2.flac\t\u22125\tlapel\t",
        'My test set\n\nfile, snr, mic\nnoisy/a.wav, "17,5", café\nz, 1, x\nnoisy/day/b 2.wav, -5, lapel\n',
        "sep=;\rfile;snr;mic\ra;17,5;café\ra;17,5;café\rday/b 2;-5;lapel\r",
    ],
)
def test_conditions_mean_the_same_however_they_are_saved(saved, text):
    assert read_conditions(saved(text), NAMES) == {
        "snr_db": {"a": "17.5", "day/b 2": "-5"},
        "mic": {"a": "café", "day/b 2": "lapel"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,snr\na,17,5\nday/b 2,5\n", "line 2: more cells than columns"),
        ("file,snr,\na,17,5\nday/b 2,5,\n", "line 2: more cells than columns"),
        ("file,snr\na,1\na.wav,2\nday/b 2,5\n", "two values for a"),
        ("file,mic,Mic\na,1,2\n", "two columns are called mic"),
        ("file,snr,snr_db\na,1,2\nday/b 2,1,2\n", "two columns hold the SNR"),
        ("file,snr\na,nan\nday/b 2,5\n", "the SNR of a is 'nan'"),
        ("file,snr\na,1\n".encode("utf-16"), "not UTF-8"),
        ("", "needs a header"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_conditions(saved(text), NAMES)


def test_many_numbers_are_gathered_into_round_ranges():
    groups = group_clips("rt60", {str(n): f"{n / 20}" for n in range(20)})
    assert list(groups) == ["0 to 0.2", "0.2 to 0.4", "0.4 to 0.6", "0.6 to 0.8", "0.8 to 1"]
    assert {len(members) for members in groups.values()} == {4}


@pytest.mark.parametrize(
    "text",
    [
        "a Well, yes; no\nday/b 2\tgo on\n",
        "a.wav\tWell, yes; no\r\n\r\nb 2.wav\tgo  on\r\n",
        'a.wav,"Well, yes; no"\nday/b 2.wav,go on\n',
        "a,Well, yes; no\nday/b 2;go on\n",
        "a|Well, yes; no|well yes no\nday/b 2|go on|go on\n",
        'speaker;Path;Sentence\nann;a.mp3;"Well, yes; no"\nbob;day/b 2.mp3;go on\n',
    ],
)
def test_transcripts_mean_the_same_however_they_are_saved(saved, text):
    assert read_transcripts(saved(text), NAMES) == {"a": "Well, yes; no", "day/b 2": "go on"}


def test_two_transcripts_of_a_clip_are_named(saved):
    with pytest.raises(InputError, match="two values for a"):
        read_transcripts(saved("a yes\na.wav no\n"), ["a"])
