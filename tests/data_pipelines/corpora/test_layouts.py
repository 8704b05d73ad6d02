from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipelines.corpora.paired import pair_files
from data_pipelines.corpora.splits import name_prefix, split_by
from data_pipelines.corpora.unpaired import noise_files, speech_files
from data_pipelines.speech.mixture import make_source
from signal_core.errors import InputError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def stems(lister, root, layout):
    return [[path.stem for path in lister(root, layout, split)] for split in ("train", "valid")]


def test_librispeech_validates_on_dev_and_never_lists_test(tmp_path):
    touch(
        tmp_path / "LibriSpeech",
        "train-clean-100/19/198/19-198-0000.flac",
        "train-clean-100/19/198/19-198.trans.txt",
        "train-other-500/20/205/20-205-0001.flac",
        "dev-clean/84/121123/84-121123-0000.flac",
        "test-clean/61/70968/61-70968-0000.flac",
    )
    for root in (tmp_path, tmp_path / "LibriSpeech"):
        found = stems(speech_files, root, "librispeech+demand")
        assert found == [["19-198-0000", "20-205-0001"], ["84-121123-0000"]]


def test_one_librispeech_subset_gives_up_a_speaker(tmp_path, monkeypatch):
    touch(tmp_path / "train-clean-100", *(f"{s}/1/{s}-1-000{n}.flac" for s in (19, 26, 27) for n in (0, 1)))
    monkeypatch.chdir(tmp_path / "train-clean-100")
    train, valid = stems(speech_files, ".", "librispeech+demand")
    assert (len(train), len(valid)) == (4, 2) and valid[0][:2] == valid[1][:2]


def test_vctk_takes_one_microphone_and_leaves_out_voicebanks_test_speakers(tmp_path):
    speakers = ("p225", "p226", "p232", "p257", "s5")
    touch(tmp_path / "wav48_silence_trimmed", *(f"{s}/{s}_001_mic{m}.flac" for s in speakers for m in (1, 2)))
    assert stems(speech_files, tmp_path, "vctk+demand") == [
        ["p225_001_mic1", "s5_001_mic1"],
        ["p226_001_mic1"],
    ]


def test_ears_keeps_the_benchmarks_speakers_and_styles(tmp_path):
    names = (
        "p001/rainbow_01_fast",
        "p001/vegetative_yawning",
        "p100/emo_fear_freeform",
        "p102/emo_fear_freeform",
    )
    touch(tmp_path, *(f"EARS/{name}.wav" for name in names), "EARS-WHAM/train/noisy/p001/00000_1.5dB.wav")
    wham = tmp_path / "WHAM48kHz/high_res_wham"
    touch(wham, *(f"audio/file00{number}.wav" for number in range(3)))
    with pytest.raises(InputError, match=r"high_res_metadata\.csv: needed to leave out the test noise"):
        noise_files(tmp_path, "ears+wham", "train")
    rows = "Filename,Noise Band,WHAM! Split\nfile000.wav,1,Valid\nfile001.wav,2,Test\nfile002.wav,1,Train\n"
    (wham / "high_res_metadata.csv").write_text(rows)
    assert stems(speech_files, tmp_path, "ears+wham") == [["rainbow_01_fast"], ["emo_fear_freeform"]]
    assert stems(noise_files, tmp_path, "ears+wham") == [["file002"], ["file000"]]


def test_demand_takes_each_scene_once_and_none_of_voicebanks_test_scenes(tmp_path):
    touch(
        tmp_path, *(f"{s}_16k/{s}/ch0{c}.wav" for s in ("DKITCHEN", "NPARK", "TBUS", "SCAFE") for c in (1, 2))
    )
    touch(tmp_path, "NPARK/ch01.wav")
    (tmp_path / "NPARK/ch01.wav").write_bytes(b"the larger copy")
    found = [path for split in ("train", "valid") for path in noise_files(tmp_path, "vctk+demand", split)]
    assert sorted(found) == [tmp_path / "DKITCHEN_16k/DKITCHEN/ch01.wav", tmp_path / "NPARK/ch01.wav"]


@pytest.mark.parametrize("pattern", ["speech/{}/take{}.wav", "speech/{}_{}.wav", "speech/all/{}-{}.flac"])
def test_plain_folders_are_split_by_speaker(tmp_path, pattern):
    touch(tmp_path, *(pattern.format(speaker, take) for speaker in ("ann", "bo", "cy") for take in range(3)))
    train, valid = (speech_files(tmp_path, "folders", split) for split in ("train", "valid"))
    assert (len(train), len(valid)) == (6, 3)
    assert any(valid == [tmp_path / pattern.format(s, t) for t in range(3)] for s in ("ann", "bo", "cy"))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sets(st.tuples(st.integers(0, 60), st.integers(0, 3)), min_size=2))
def test_a_split_is_a_partition_that_ignores_order(takes):
    files = [Path(f"s{speaker}_{take}.wav") for speaker, take in takes]
    train, valid = (split_by(files, name_prefix, split) for split in ("train", "valid"))
    assert train and valid and sorted(train + valid) == sorted(files)
    assert split_by(files[::-1], name_prefix, "valid") == valid[::-1]
    if len({speaker for speaker, _ in takes}) > 1:
        assert not set(map(name_prefix, train)) & set(map(name_prefix, valid))


def test_voicebank_validates_on_p226_and_p287(tmp_path):
    for side in ("clean", "noisy"):
        touch(tmp_path / f"{side}_trainset_28spk_wav", "p226_001.wav", "p227_001.wav", "p287_001.wav")
        touch(tmp_path / f"{side}_testset_wav", "p232_001.wav")
    found = [
        [pair.noisy.stem for pair in pair_files(tmp_path, "voicebank", s)] for s in ("train", "valid", "test")
    ]
    assert found == [["p227_001"], ["p226_001", "p287_001"], ["p232_001"]]


def test_ears_wham_pairs_across_the_snr_in_the_name_and_reports_the_unpaired(tmp_path, caplog):
    touch(
        tmp_path / "train",
        "clean/p001/00000.wav",
        "noisy/p001/00000_-1.5dB.wav",
        "noisy/p001/00001_3.0dB.wav",
    )
    assert pair_files(tmp_path, "ears_wham", "train") == [
        (tmp_path / "train/clean/p001/00000.wav", tmp_path / "train/noisy/p001/00000_-1.5dB.wav")
    ]
    assert "00001_3.0dB.wav" in caplog.text and "skipped 1 unpaired" in caplog.text


@pytest.mark.parametrize(
    ("lister", "layout", "expected"),
    [
        (speech_files, "librispeech+demand", "train-clean-100"),
        (noise_files, "librispeech+demand", "DKITCHEN"),
        (speech_files, "corpus", "train,valid"),
        (speech_files, "librispeech", "unknown data.layout"),
        (pair_files, "voicebank", "clean_trainset_28spk_wav"),
        (pair_files, "ears_wham", "generate_ears_wham.py"),
        (pair_files, "folders", "has the name of one in"),
        (pair_files, "librispeech+demand", "unknown data.layout"),
    ],
)
def test_a_wrong_folder_says_what_was_expected(tmp_path, lister, layout, expected):
    touch(tmp_path, "clean/a.wav", "noisy/b.wav")
    with pytest.raises(InputError, match=expected):
        lister(tmp_path, layout, "train")


def test_speech_is_never_taken_for_noise(tmp_path):
    touch(tmp_path, *(f"{name}.wav" for name in "abcd"))
    with pytest.raises(InputError, match="both speech and noise"):
        make_source("train", 16000, str(tmp_path), layout="folder+folder")


def test_the_dns_challenges_names_are_paired(tmp_path):
    noisy = "noisy/book_00_chp_1_reader_2_snr7_tl-21_fileid_12.wav", "noisy/clnsp5_car_snr3_fileid_1.wav"
    touch(tmp_path / "train", "clean/clean_fileid_1.wav", "clean/clean_fileid_12.wav", *noisy)
    found = {pair.clean.stem: pair.noisy.stem for pair in pair_files(tmp_path, "folders", "train")}
    assert found == {"clean_fileid_12": Path(noisy[0]).stem, "clean_fileid_1": Path(noisy[1]).stem}
