import contextlib
import resource
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from signal_core.atomic import atomic_path
from signal_core.audio_io import find_audio, read_audio, wav, write_audio
from signal_core.audio_io.destination import Destination
from signal_core.audio_io.ffmpeg.sound import Encoding, add_track
from signal_core.audio_io.files import open_recording, write_recording
from signal_core.audio_io.pcm import from_pcm, to_pcm
from signal_core.audio_io.recording import Recording, RecordingInfo
from signal_core.audio_io.resample import resample, resample_blocks
from signal_core.errors import InputError

LOSSLESS = [".wav", ".flac", ".aiff", ".caf", ".w64", ".au", ".sph", ".mka"]
LOSSY = [".mp3", ".ogg", ".opus", ".m4a", ".mp4", ".aac", ".webm"]


def sweep(seconds, rate, channels=1):
    """Easy on a codec, but never the same twice, so that any delay shows."""
    time = np.arange(round(seconds * rate))[:, None] / rate
    pitch = 200 * np.arange(1, channels + 1)
    return (0.4 * np.sin(2 * np.pi * (pitch * time + 800 * time**2 / seconds))).astype(np.float32)


def snr(reference, audio):
    return 10 * np.log10(np.sum(reference**2) / (np.sum((audio[: len(reference)] - reference) ** 2) + 1e-20))


def load(path):
    notices = []
    with open_recording(path, notices.append) as recording:
        return np.concatenate(list(recording.blocks)), recording.info, notices


def save(path, audio, info):
    notices = []
    write_recording(Destination.of(path), [Recording(info, iter(np.array_split(audio, 5)))], notices.append)
    return notices


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (48000, 2)])
@pytest.mark.parametrize("suffix", LOSSLESS + LOSSY)
def test_every_format_keeps_length_and_time(tmp_path, suffix, rate, channels):
    audio = sweep(1.37, rate, channels)
    save(tmp_path / f"a{suffix}", audio, RecordingInfo(rate, channels, sample_format="PCM_16"))
    result, info, notices = load(tmp_path / f"a{suffix}")
    assert info.sample_rate == (48000 if suffix == ".webm" else rate) and not notices
    result = resample(result, info.sample_rate, rate)
    # AAC comes in frames of 1024, and only a recent FFmpeg trims the last one, where a container lets it.
    assert 0 <= len(result) - len(audio) < (1024 if suffix in (".aac", ".m4a", ".mp4") else 1)
    assert snr(audio[1024:], result[1024:]) > (80 if suffix in LOSSLESS else 15)


@pytest.mark.parametrize("suffix", [".mp3", ".ogg", ".opus", ".flac"])
def test_any_length_is_kept_to_the_sample(tmp_path, suffix):
    for samples in [50, 160, 576, 1153, *np.random.default_rng(0).integers(2, 60_000, 12)]:
        write_audio(tmp_path / f"a{suffix}", sweep(4, 16000)[:samples], 16000)
        assert (
            len(load(tmp_path / f"a{suffix}")[0]) == soundfile.info(tmp_path / f"a{suffix}").frames == samples
        )


@pytest.mark.parametrize(
    ("source", "suffix", "expected"),
    [
        ("PCM_24", ".flac", "PCM_24"),
        ("PCM_24", ".mka", "PCM_24"),
        ("FLOAT", ".flac", "PCM_24"),
        ("FLOAT", ".aiff", "FLOAT"),
        ("PCM_U8", ".aiff", "PCM_S8"),
        ("ULAW", ".flac", "PCM_16"),
        ("VORBIS", ".wav", "PCM_16"),
        ("OPUS", ".ogg", "OPUS"),
    ],
)
def test_the_nearest_sample_format_is_chosen(tmp_path, source, suffix, expected):
    write_audio(tmp_path / f"a{suffix}", sweep(0.1, 16000), 16000, source)
    assert load(tmp_path / f"a{suffix}")[1].sample_format == expected


@pytest.mark.parametrize("samples", [None, 2**31])
def test_a_wav_too_big_for_its_header_becomes_rf64(tmp_path, monkeypatch, samples):
    monkeypatch.setattr(wav, "_LARGEST_RIFF", 1000)
    save(tmp_path / "a.wav", sweep(0.1, 8000), RecordingInfo(8000, 1, samples))
    assert soundfile.info(tmp_path / "a.wav").format == "RF64"
    for audio in (soundfile.read(tmp_path / "a.wav", always_2d=True)[0], load(tmp_path / "a.wav")[0]):
        np.testing.assert_array_equal(audio, sweep(0.1, 8000))


@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [
        *((".wav", name) for name in ("PCM_U8", "PCM_24", "FLOAT", "ULAW", "ALAW", "IMA_ADPCM")),
        *((suffix, "PCM_16") for suffix in (".rf64", ".aiff", ".w64", ".caf")),
    ],
)
def test_a_header_that_was_never_brought_up_to_date_hides_nothing(tmp_path, suffix, subtype):
    for name, seconds in (("early", 0.505), ("whole", 2.02)):
        soundfile.write(
            tmp_path / f"{name}{suffix}", sweep(2.02, 8000)[: round(seconds * 8000)], 8000, subtype
        )
    early, whole = ((tmp_path / f"{name}{suffix}").read_bytes() for name in ("early", "whole"))
    header = early.index(b"SSND" if suffix == ".aiff" else b"data") + 24
    (tmp_path / f"stale{suffix}").write_bytes(early[:header] + whole[header:])
    np.testing.assert_allclose(
        *(load(tmp_path / f"{name}{suffix}")[0] for name in ("stale", "whole")), atol=1e-3
    )


@pytest.mark.parametrize(("suffix", "rate"), [(".opus", 44100), (".mp3", 96000)])
def test_a_rate_that_the_codec_lacks_is_converted_with_a_notice(tmp_path, suffix, rate):
    notices = save(tmp_path / f"a{suffix}", sweep(1, rate), RecordingInfo(rate, 1))
    result, result_rate = soundfile.read(tmp_path / f"a{suffix}", always_2d=True)
    assert (result_rate, len(result)) == (48000, 48000) and snr(sweep(1, 48000), result) > 15
    assert "resampled to 48000 Hz" in notices[0]


def test_too_many_channels_for_a_format_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 channels at most, not 3"):
        write_audio(tmp_path / "a.mp3", sweep(0.1, 16000, 3), 16000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mka"])
@pytest.mark.parametrize("position", [0, -1])
def test_one_gain_brings_an_overshoot_within_full_scale(tmp_path, suffix, position):
    audio = sweep(1, 8000)
    audio[position] = -2
    notices = save(tmp_path / f"a{suffix}", audio, RecordingInfo(8000, 1, sample_format="PCM_16"))
    np.testing.assert_allclose(load(tmp_path / f"a{suffix}")[0], audio / 2, atol=2**-15)
    assert notices == ["scaled down by 6.02 dB to fit the output's sample format"]


def test_floats_are_not_clipped(tmp_path):
    write_audio(tmp_path / "a.wav", 9 * sweep(1, 8000), 8000, "FLOAT")
    np.testing.assert_array_equal(read_audio(tmp_path / "a.wav")[0], 9 * sweep(1, 8000))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, np.uint16, np.int32])
def test_pcm_survives_the_trip_through_floats(dtype):
    extent = np.iinfo(dtype)
    pcm = np.append(np.random.default_rng(0).integers(extent.min, extent.max, 99), [extent.min, extent.max])
    audio = from_pcm(pcm.astype(dtype))
    assert audio.min() == -1 and 0.99 < audio.max() < 1
    np.testing.assert_array_equal(to_pcm(audio, dtype), pcm)


@pytest.mark.parametrize("size", [0, 2000, 0xFFFFFFFF])
def test_a_wav_is_read_whole_whatever_its_header_claims(tmp_path, size):
    write_audio(tmp_path / "a.wav", sweep(1, 8000), 8000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    (tmp_path / "b.wav").write_bytes(content)
    np.testing.assert_array_equal(read_audio(tmp_path / "b.wav")[0], read_audio(tmp_path / "a.wav")[0])


@pytest.mark.parametrize("claimed", [0, 0xFFFFFFFF, 4000])
def test_a_wav_past_4_gb_has_its_true_length(tmp_path, claimed):
    write_audio(tmp_path / "a.wav", sweep(1, 8000), 8000)
    with (tmp_path / "a.wav").open("r+b") as file:
        file.seek(40)
        file.write(claimed.to_bytes(4, "little"))
        file.truncate(44 + 2**32 + 4000)  # A hole, which takes no room.
    with open_recording(tmp_path / "a.wav", print) as recording:
        assert recording.info.samples == 2**31 + 2000


@pytest.mark.parametrize("trailer", [b"ID3\4" + bytes(99), b"cue " + bytes(99), bytes(512)])
def test_what_follows_a_wavs_samples_is_not_taken_for_sound(tmp_path, trailer):
    write_audio(tmp_path / "a.wav", sweep(1, 8000), 8000)
    (tmp_path / "b.wav").write_bytes((tmp_path / "a.wav").read_bytes() + trailer)
    assert len(read_audio(tmp_path / "b.wav")[0]) == 8000


@pytest.mark.parametrize("suffix", [".mp3", ".ogg"])
def test_files_joined_end_to_end_are_read_to_the_end(tmp_path, suffix):
    for name in "ab":
        write_audio(tmp_path / f"{name}{suffix}", sweep(2, 16000), 16000)
    (tmp_path / f"c{suffix}").write_bytes(
        b"".join((tmp_path / f"{name}{suffix}").read_bytes() for name in "ab")
    )
    assert len(load(tmp_path / f"c{suffix}")[0]) / 16000 == pytest.approx(4.1, abs=0.15)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".ogg", ".webm"])
def test_a_truncated_file_gives_its_start_and_nothing_more(tmp_path, suffix):
    write_audio(tmp_path / f"a{suffix}", sweep(4, 48000), 48000)
    content = (tmp_path / f"a{suffix}").read_bytes()
    (tmp_path / f"b{suffix}").write_bytes(content[: len(content) * 3 // 4])
    (whole, _, _), (part, _, notices) = (load(tmp_path / f"{name}{suffix}") for name in "ab")
    assert notices or suffix == ".ogg"  # It gives no length to fall short of.
    assert 0.3 < len(part) / len(whole) < 0.85
    np.testing.assert_allclose(part, whole[: len(part)], atol=1e-6)


@pytest.mark.parametrize("suffix", [".flac", ".m4a"])
def test_damage_in_the_middle_costs_only_that_stretch(tmp_path, suffix):
    write_audio(tmp_path / f"a{suffix}", sweep(6, 48000), 48000)
    content = bytearray((tmp_path / f"a{suffix}").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 1000] = bytes(1000)
    (tmp_path / f"b{suffix}").write_bytes(content)
    whole, (damaged, _, notices) = load(tmp_path / f"a{suffix}")[0], load(tmp_path / f"b{suffix}")
    assert len(damaged) == len(whole) and snr(whole[-48000:], damaged[-48000:]) > 30
    assert "silence fills" in notices[0]


@pytest.mark.parametrize(
    ("real", "claimed"), [(".webm", ".wav"), (".m4a", ".mp3"), (".wav", ".m4a"), (".flac", "")]
)
def test_a_misnamed_file_is_read(tmp_path, real, claimed):
    write_audio(tmp_path / f"a{real}", sweep(0.5, 48000), 48000)
    (tmp_path / f"b{claimed}").write_bytes((tmp_path / f"a{real}").read_bytes())
    np.testing.assert_array_equal(
        read_audio(tmp_path / f"b{claimed}")[0], read_audio(tmp_path / f"a{real}")[0]
    )


@pytest.mark.parametrize("suffix", [".wav", ".mp3", ".m4a", ".raw"])
@pytest.mark.parametrize(("content", "cause"), [(b"", "is empty"), (b"not audio\n", "not audio")])
def test_what_is_not_audio_is_refused_by_name_and_quietly(tmp_path, capfd, suffix, content, cause):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\{suffix}: .*{cause}"):
        read_audio(tmp_path / f"a{suffix}")
    assert capfd.readouterr().err == ""


def test_a_playlist_is_not_followed(tmp_path):
    write_audio(tmp_path / "other.wav", sweep(0.5, 8000), 8000)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio(tmp_path / "a.m4a")


def test_a_video_keeps_its_picture_and_stays_in_step(tmp_path):
    with av.open(tmp_path / "in.mkv", "w") as video:
        picture, sound = (
            video.add_stream("mpeg4", 10, width=32, height=32),
            video.add_stream("flac", 16000, layout="mono"),
        )
        for index in range(20):
            video.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 9 * index, np.uint8))))
        frame = av.AudioFrame.from_ndarray(sweep(1.5, 16000).T.copy(), "flt", "mono")
        frame.sample_rate, frame.time_base, frame.pts = 16000, Fraction(1, 16000), 8000
        video.mux([*sound.encode(frame), *sound.encode(None), *picture.encode(None)])
    audio, info, _ = load(tmp_path / "in.mkv")

    def pictures(name):
        with av.open(tmp_path / name) as video:
            return [(round(frame.time, 2), frame.to_ndarray().tobytes()) for frame in video.decode(video=0)]

    for name in ("out.mkv", "out.mp4"):
        save(tmp_path / name, audio, info)
        assert pictures(name) == pictures("in.mkv")
        result, result_info, _ = load(tmp_path / name)
        lead = np.correlate(result[:6000, 0], audio[:4000, 0]).argmax()
        assert result_info.origin.start + lead / 16000 == pytest.approx(0.5, abs=0.002)
    with pytest.raises(InputError, match="cannot hold this video's picture"):
        save(tmp_path / "out.webm", audio, info)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a"])
def test_running_out_of_room_at_the_last_byte_is_noticed(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_audio(path, sweep(1, 16000), 16000)
    old = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - 1, limits[1]))
    try:
        with pytest.raises((OSError, InputError), match="too large"):
            write_audio(path, sweep(1, 16000), 16000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == old


def test_an_atomic_write_takes_the_longest_name_and_is_hidden_until_done(tmp_path):
    path = tmp_path / ("a" * 251 + ".wav")
    with atomic_path(path) as partial:
        partial.write_text("whole")
        assert find_audio(tmp_path) == []
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "whole"


def test_resampling_has_no_delay_whole_or_streamed():
    whole = resample(sweep(1, 44100), 44100, 16000)
    assert snr(sweep(1, 16000)[100:-100], whole[100:]) > 70
    streamed = np.concatenate(list(resample_blocks(np.array_split(sweep(1, 44100), 9), 1, 44100, 16000)))
    np.testing.assert_allclose(streamed, whole, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_an_mp3_keeps_its_length_at_any_steady_bit_rate(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rate, kilobits = [(8000, 8), (22050, 64), (44100, 128), (48000, 320)][seed % 4]
    audio = sweep(2, rate, 1 + seed % 3 % 2)[: rng.integers(1, 2 * rate)]
    encoding = Encoding("mp3", rate, f"{audio.shape[1]}c", bit_rate=1000 * kilobits)
    with av.open(tmp_path / "a.mp3", "w") as output, contextlib.ExitStack() as stack:
        output.mux(list(add_track(output, encoding, np.array_split(audio, 3), 0, stack)[1]))
    assert soundfile.read(tmp_path / "a.mp3", always_2d=True)[0].shape == audio.shape
