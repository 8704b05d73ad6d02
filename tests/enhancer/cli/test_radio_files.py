"""Radio files from end to end, with a stand-in network that halves its input."""

import hashlib
import json
import tarfile

import numpy as np
import pytest
import sigmf
import soundfile

from signal_core.input_spec import InputSpec

RADIO = InputSpec("radio", 40_000, 1000, any_length=False, complex_input=True)
IQ = 0.8 * np.exp(-2j * np.pi * 0.1234 * np.arange(70_001))
METADATA = {
    "global": {
        "core:datatype": "cf32_le",
        "core:sample_rate": 160e9,
        "core:version": "1.0.0",
        "core:description": "Antenne süd",
        "core:extensions": [{"name": "lab", "version": "1.0.0", "optional": True}],
        "lab:gain_db": 12.5,
    },
    "captures": [{"core:sample_start": 0, "core:frequency": 29.51e9}, {"core:sample_start": 500}],
    "annotations": [{"core:sample_start": 10, "core:sample_count": 20, "core:label": "burst"}],
}


@pytest.fixture
def enhance(run, tmp_path):
    """Enhances a file or folder under `tmp_path`, and returns what was reported."""

    def enhance(source, target, *options, spec=RADIO, function=lambda row: row / 2):
        result = run(source, "-o", target, *options, spec=spec, function=function)
        assert not list(tmp_path.rglob(".partial*"))
        return result.text

    return enhance


def save_sigmf(path, data, **fields):
    metadata = {
        **METADATA,
        "global": METADATA["global"] | {f"core:{name}": value for name, value in fields.items()},
    }
    path.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    data.tofile(path.with_suffix(".sigmf-data"))
    return metadata


@pytest.mark.parametrize(
    "array",
    [
        (IQ * 1e-9).astype(np.complex64),
        IQ * 1e9,
        IQ.real.astype(">f4")[:, None],
        IQ.real.astype(np.float16),
        np.asfortranarray(np.stack([IQ.real, IQ.imag, 3 * IQ.real], axis=1)),
        (IQ.real * 1000).astype(np.int16) * 2,
        (IQ.real * 1000).astype(np.int64) * 2,
        np.ones(1, np.float32),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_keeps_its_shape_type_and_level(enhance, tmp_path, array):
    np.save(tmp_path / "in.npy", array)
    assert enhance("in.npy", "out.npy") == ""
    result = np.load(tmp_path / "out.npy")
    assert (result.shape, result.dtype) == (array.shape, array.dtype)
    np.testing.assert_allclose(result, array / 2, atol=1e-6 * float(np.abs(array).max()))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((4, 5, 6)), "(4, 5, 6)"),
        (np.zeros((2, 1000)), "transposed"),
        (np.zeros((1000, 100)), "100 channels"),
        (np.zeros(0), "(0,)"),
        (np.float32(1), "()"),
        (np.array(["a", "b"]), "must hold numbers"),
        (np.array([{}, None]), "not a whole .npy array of numbers"),
    ],
)
def test_an_unusable_array_is_refused(enhance, tmp_path, array, cause):
    np.save(tmp_path / "in.npy", array)
    assert cause in enhance("in.npy", "out.npy")
    assert not (tmp_path / "out.npy").exists()


def test_a_cut_off_array_is_refused(enhance, tmp_path):
    np.save(tmp_path / "in.npy", IQ)
    (tmp_path / "in.npy").write_bytes((tmp_path / "in.npy").read_bytes()[:5000])
    assert "not a whole .npy" in enhance("in.npy", "out.npy")


@pytest.mark.parametrize(
    ("datatype", "data"),
    [
        ("cf32_le", IQ.astype("<c8")),
        ("cf64_be", IQ.astype(">c16")),
        ("rf32_le", IQ.real.astype("<f4")),
        ("ci16_le", (IQ.view(float) * 10_000).astype("<i2") * 2),
        ("ri16_be", ((IQ.real * 10_000).astype("i2") * 2).astype(">i2")),
        ("cu8", (IQ.view(float) * 50 + 64).astype("u1") * 2),
    ],
)
def test_sigmf_keeps_its_datatype_level_and_metadata(enhance, tmp_path, datatype, data):
    metadata = save_sigmf(tmp_path / "in", data, datatype=datatype)
    assert enhance("in.sigmf-data", "out.sigmf-meta") == ""
    before, after = (sigmf.fromfile(tmp_path / f"{name}.sigmf-meta") for name in ("in", "out"))
    after.validate()
    np.testing.assert_allclose(after.read_samples(), before.read_samples() / 2, atol=1e-6)
    written = json.loads((tmp_path / "out.sigmf-meta").read_text())
    widened = {"core:datatype": "ci16_le"} if datatype == "cu8" else {}
    assert written["global"].items() >= (metadata["global"] | widened).items()
    assert (written["captures"], written["annotations"]) == (metadata["captures"], metadata["annotations"])


def test_a_two_channel_archive_goes_there_and_back(enhance, tmp_path):
    data = np.stack([IQ, IQ.conj() / 3], axis=1).astype("<c8")
    save_sigmf(tmp_path / "in", data, num_channels=2)
    assert enhance("in.sigmf-meta", "half.sigmf") + enhance("half.sigmf", "quarter.sigmf-meta") == ""
    result = sigmf.fromfile(tmp_path / "quarter.sigmf-meta")
    np.testing.assert_allclose(result.read_samples(), data / 4, atol=1e-6)
    assert result.get_annotations() == METADATA["annotations"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda base: base.with_suffix(".sigmf-data").unlink(), "in.sigmf-data, are missing"),
        (lambda base: base.with_suffix(".sigmf-meta").write_text("{"), "not a valid SigMF"),
        (lambda base: base.with_suffix(".sigmf-meta").write_text("[]"), "not a valid SigMF"),
        (lambda base: save_sigmf(base, IQ, datatype="iq"), "datatype"),
        (lambda base: save_sigmf(base, IQ, sample_rate=float("nan")), "sample rate is nan"),
        (lambda base: save_sigmf(base, IQ, sha512="0" * 128), "hash does not match"),
    ],
)
def test_a_damaged_sigmf_is_refused(enhance, tmp_path, damage, cause):
    save_sigmf(tmp_path / "in", IQ.astype("<c8"))
    damage(tmp_path / "in")
    assert cause in enhance("in.sigmf-meta", "out.sigmf-meta")
    assert not list(tmp_path.glob("out*"))


def test_a_stereo_wav_is_iq_at_its_own_rate(enhance, tmp_path):
    soundfile.write(tmp_path / "in.wav", np.stack([IQ.real, IQ.imag], axis=1), 2_400_000, "PCM_16")
    assert enhance("in.wav", "out.wav", function=lambda row: 1j * row) + enhance("in.wav", "out.npy") == ""
    result, rate = soundfile.read(tmp_path / "out.wav")
    assert (rate, soundfile.info(tmp_path / "out.wav").subtype) == (2_400_000, "PCM_16")
    np.testing.assert_allclose(result[:, 0] + 1j * result[:, 1], 1j * IQ, atol=1e-4)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), IQ / 2, atol=1e-4)


def test_an_overshoot_does_not_turn_the_rest_down(enhance, tmp_path):
    soundfile.write(tmp_path / "in.wav", IQ.real, 48_000, "PCM_16")
    enhance("in.wav", "out.wav", function=lambda row: 1.5 * row)
    np.testing.assert_allclose(
        soundfile.read(tmp_path / "out.wav")[0], np.clip(1.5 * IQ.real, -1, 1), atol=1e-4
    )


def test_a_format_that_would_alter_the_signal_is_refused(enhance, tmp_path):
    save_sigmf(tmp_path / "in", IQ.astype("<c8"))
    np.save(tmp_path / "in.npy", IQ)
    assert "would alter a radio signal" in enhance("in.npy", "out.opus")
    assert "no sample rate" in enhance("in.npy", "out.wav")
    assert "160,000,000,000" in enhance("in.sigmf-meta", "out.wav")
    assert not list(tmp_path.glob("out*"))


def test_a_speech_model_refuses_radio_files(enhance, tmp_path):
    save_sigmf(tmp_path / "in", IQ.real.astype("<f4"), datatype="rf32_le", sample_rate=16_000)
    np.save(tmp_path / "in.npy", IQ.real)
    for name in ("in.npy", "in.sigmf-meta"):
        assert "use --model em" in enhance(name, "out.wav", spec=None)


def test_a_folder_of_short_real_and_complex_files(enhance, tmp_path):
    (tmp_path / "in").mkdir()
    save_sigmf(tmp_path / "in/a", IQ[:999].astype("<c8"))
    np.save(tmp_path / "in/b.npy", IQ.real[:999])
    soundfile.write(tmp_path / "in/c.wav", np.stack([IQ.real, IQ.imag], axis=1)[:999], 96_000, "FLOAT")
    assert enhance("in", "out") == "enhancer: 3 enhanced, 0 already done, 0 failed"
    assert "3 already done" in enhance("in", "out")
    np.testing.assert_allclose(np.fromfile(tmp_path / "out/a.sigmf-data", "<c8"), IQ[:999] / 2, atol=1e-6)
    np.testing.assert_allclose(np.load(tmp_path / "out/b.npy"), IQ.real[:999] / 2, atol=1e-6)
    np.testing.assert_allclose(soundfile.read(tmp_path / "out/c.wav")[0][:, 1], IQ.imag[:999] / 2, atol=1e-6)


def test_samples_that_a_description_points_to_are_never_overwritten(enhance, tmp_path):
    save_sigmf(tmp_path / "in", IQ.astype("<c8"), dataset="out.sigmf-data")
    (tmp_path / "in.sigmf-data").rename(tmp_path / "out.sigmf-data")
    assert "an input is never overwritten" in enhance("in.sigmf-meta", "out.sigmf-meta", "--overwrite")


@pytest.mark.parametrize(
    ("kind", "dtype", "middle"), [("cu8", "u1", 128), ("cs8", "i1", 0), ("cs16", "<i2", 0)]
)
def test_raw_iq_keeps_its_type_and_level(enhance, tmp_path, kind, dtype, middle):
    steps = 2 * np.round(IQ.view(float) * 50)
    (steps + middle).astype(dtype).tofile(tmp_path / "in.bin")
    assert enhance("in.bin", "out.bin", "--raw", kind) == ""
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out.bin", dtype), steps / 2 + middle)


def test_a_signal_under_one_8_bit_step_survives_in_formats_that_state_their_type(enhance, tmp_path):
    steps = np.round(IQ.view(float) * 4).astype("i1")
    save_sigmf(tmp_path / "in", steps, datatype="ci8")
    np.save(tmp_path / "in.npy", steps)
    for suffix, subtype in ((".wav", "PCM_U8"), (".aiff", "PCM_S8")):
        soundfile.write(tmp_path / f"in{suffix}", 256 * steps.astype("i2").reshape(-1, 2), 48_000, subtype)
    readers = {
        ".sigmf-meta": lambda path: 128 * sigmf.fromfile(path).read_samples().view("f4"),
        ".npy": np.load,
        **dict.fromkeys((".wav", ".aiff"), lambda path: 128 * soundfile.read(path)[0].ravel()),
    }
    for suffix, read in readers.items():
        assert enhance(f"in{suffix}", f"out{suffix}", function=lambda row: row / 16) == ""
        np.testing.assert_allclose(read(tmp_path / f"out{suffix}"), steps / 16, atol=0.003)


def test_each_recording_of_an_archive_is_cleaned_with_its_own_description(enhance, tmp_path):
    given = {"a": ("cf32_le", IQ.astype("<c8")), "b": ("rf32_be", IQ.real[:999].astype(">f4"))}
    collection = {"collection": {"core:version": "1.2.0", "core:streams": [{"name": "b", "hash": "0"}]}}
    (tmp_path / "both.sigmf-collection").write_text(json.dumps(collection))
    with tarfile.open(tmp_path / "in.sigmf", "w") as both:
        for name, (datatype, data) in given.items():
            save_sigmf(tmp_path / name, data, datatype=datatype, description=name)
            for suffix in (".sigmf-data", ".sigmf-meta"):
                both.add(tmp_path / f"{name}{suffix}", f"{name}/{name}{suffix}")
        both.add(tmp_path / "both.sigmf-collection", "both.sigmf-collection")
    assert enhance("in.sigmf", "out.sigmf") == ""
    with tarfile.open(tmp_path / "out.sigmf") as both:
        both.extractall(tmp_path / "out", filter="data")
    for name, (_, data) in given.items():
        result = sigmf.fromfile(tmp_path / f"out/{name}/{name}.sigmf-meta")
        np.testing.assert_allclose(result.read_samples(), data / 2, atol=1e-6)
        assert result.get_global_field("core:description") == name
    digest = hashlib.sha512((tmp_path / "out/b/b.sigmf-meta").read_bytes()).hexdigest()
    assert digest in (tmp_path / "out/both.sigmf-collection").read_text()
    assert "holds 2 recordings" in enhance("in.sigmf", "one.sigmf-meta")


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives_are_those_of_the_sigmf_package(enhance, tmp_path, suffix):
    save_sigmf(tmp_path / "in", IQ[:999].astype("<c8"))
    sigmf.fromfile(tmp_path / "in.sigmf-meta").tofile(tmp_path / f"packed{suffix}")
    assert enhance(f"packed{suffix}", "out/") == ""
    np.testing.assert_allclose(
        sigmf.fromfile(tmp_path / f"out/packed{suffix}").read_samples(), IQ[:999] / 2, atol=1e-6
    )
    (tmp_path / f"cut{suffix}").write_bytes((tmp_path / f"packed{suffix}").read_bytes()[:3000])
    assert "damaged" in enhance(f"cut{suffix}", "out/")


def test_an_upper_case_checksum_and_an_offset_are_valid(enhance, tmp_path):
    data = IQ[:999].astype("<c8")
    save_sigmf(tmp_path / "in", data, sha512=hashlib.sha512(data).hexdigest().upper(), offset=10**6)
    assert enhance("in.sigmf-meta", "out.sigmf-meta") == ""


def test_raw_iq_is_known_by_its_suffix_and_its_rate_by_its_name(enhance, tmp_path):
    steps = np.round(IQ.view(float) * 100)
    (steps + 128).astype("u1").tofile(tmp_path / "g001_433.92M_250k.cu8")
    IQ.astype("<c8").tofile(tmp_path / "gqrx_20200501_100000_145000000_1800000_fc.raw")
    assert enhance("g001_433.92M_250k.cu8", "out.cf32") + enhance("g001_433.92M_250k.cu8", "a.wav") == ""
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out.cf32", "<f4"), steps / 256)
    assert enhance("gqrx_20200501_100000_145000000_1800000_fc.raw", "b.wav") == ""
    assert [soundfile.info(tmp_path / name).samplerate for name in ("a.wav", "b.wav")] == [250_000, 1_800_000]
    (tmp_path / "out.cf32").rename(tmp_path / "unknown.raw")
    assert "--raw" in enhance("unknown.raw", "out.cf32")


def test_annotations_join_those_that_are_there_and_are_valid_sigmf(enhance, tmp_path):
    burst = np.pad(np.repeat(np.arange(20) % 2, 100) * np.exp(1j * np.arange(2000)), (30_000, 38_001))
    metadata = save_sigmf(tmp_path / "a", (IQ + burst).astype("<c8"), offset=5)
    assert enhance("a.sigmf-meta", "b.sigmf-meta", "--annotate", function=lambda row: row) == ""
    written = json.loads((tmp_path / "b.sigmf-meta").read_text())
    sigmf.validate.validate(written)
    tone, given, packet = written["annotations"]
    assert given == metadata["annotations"][0] and len(written["global"]["core:extensions"]) == 2
    assert (tone["core:label"], tone["core:sample_start"], packet["core:label"]) == ("tone", 5, "burst")
    assert tone["core:freq_lower_edge"] == pytest.approx(29.51e9 - 0.1234 * 160e9, rel=1e-4)
    # The second capture states no centre frequency.
    assert packet["core:freq_lower_edge"] < 160e9 / (2 * np.pi) < packet["core:freq_upper_edge"]
    assert abs(packet["core:sample_start"] - 30_100) < 300


def test_a_folder_is_annotated_as_sigmf_and_other_outputs_are_refused(enhance, run, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        np.save(tmp_path / "in" / name, IQ)
    enhance("in", "out", "--annotate", function=lambda row: row)
    (tone,) = json.loads((tmp_path / "out/b.sigmf-meta").read_text())["annotations"]
    assert tone["core:comment"].startswith("-0.1234") and "core:freq_lower_edge" not in tone
    assert "cannot hold annotations" in enhance("in/a.npy", "c.npy", "--annotate")
    assert "--model em" in run("in/a.npy", "--annotate").text
    assert not (tmp_path / "c.npy").exists()
