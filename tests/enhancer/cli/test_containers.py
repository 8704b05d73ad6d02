"""Only the sound changes. Inputs are made, and outputs judged, by the ffmpeg and ffprobe programs."""

import json
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

RATE = 48000
PICTURE = "-f lavfi -i testsrc=size=64x48:rate=25:duration={} "
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -bf 2 -g 25 "
TAGS = {"title": "Café 会議", "artist": "Åse Ørn", "album": "=Field notes", "comment": "one; two"}


class Tools:
    def __init__(self, program):
        self.program = program

    def make(self, line, *more):
        *words, name = line.split()
        self.program("ffmpeg", "-v", "error", "-y", *words, *more, name)

    def probe(self, name):
        shown = ("-show_format", "-show_streams", "-show_chapters")
        return json.loads(self.program("ffprobe", "-v", "error", "-of", "json", *shown, name))

    def sound_stream(self, name, track=0):
        return [stream for stream in self.probe(name)["streams"] if stream["codec_type"] == "audio"][track]

    def tags(self, name):
        found = self.probe(name)
        tags = found["streams"][0].get("tags", {}) | found["format"].get("tags", {})
        return {key.lower(): text for key, text in tags.items()}

    def sound(self, name, track=0):
        """At its timestamps, counted from the first picture if there is one."""
        streams = self.probe(name)["streams"]
        start = next((float(s["start_time"]) for s in streams if s["codec_type"] == "video"), None)
        timed = f"asetpts=PTS-({start})/TB,aresample={RATE}:async=1:min_hard_comp=0.003:first_pts=0"
        options = ["-map", f"0:a:{track}", "-af", f"aresample={RATE}" if start is None else timed]
        data = self.program("ffmpeg", "-v", "error", "-copyts", "-i", name, *options, "-f", "f32le", "-")
        return np.frombuffer(data, "<f4").reshape(-1, self.sound_stream(name, track)["channels"])

    def digest(self, name, stream, copy=True):
        """Of a stream's packets, or of its pictures as they are shown."""
        how = ["-c", "copy"] if copy else ["-fps_mode", "passthrough"]
        return self.program(
            "ffmpeg", "-v", "error", "-i", name, "-map", f"0:{stream}", *how, "-f", "md5", "-"
        )


@pytest.fixture
def tools(program, run):
    return Tools(program)


def hiss(seconds, channels=1, seed=0):
    """Noise under 3 kHz, which any codec keeps well enough to be found again."""
    white = np.random.default_rng(seed).standard_normal((round(seconds * RATE), channels))
    return 0.3 * signal.sosfilt(signal.butter(4, 3000, fs=RATE, output="sos"), white, axis=0)


def delays(before, after, step=0.5):
    """In seconds, for a stretch every `step`."""
    found = []
    for start in range(RATE // 4, min(len(before), len(after)) - RATE // 4, round(step * RATE)):
        if np.abs(piece := before[start : start + 2400, 0]).mean() > 0.01:
            near = after[start - RATE // 4 : start + RATE // 4, 0]
            found.append(signal.correlate(near, piece, "valid").argmax() / RATE - 0.25)
    assert found
    return np.array(found)


@pytest.mark.parametrize(
    ("name", "codecs"),
    [
        ("a.mp4", H264 + "-c:a aac"),
        ("a.mp4", "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p -tag:v hvc1 -c:a aac"),
        ("a.mov", "-c:v prores -c:a pcm_s24be"),
        ("a.mkv", H264 + "-c:a ac3"),
        ("a.webm", "-c:v libvpx -c:a libvorbis"),
        ("a.ts", H264 + "-c:a aac -output_ts_offset 3600"),
        ("a.mts", H264 + "-c:a ac3"),
        ("a.mxf", "-c:v mpeg2video -c:a pcm_s24le"),
        ("a.avi", "-c:v mpeg4 -c:a pcm_s16le"),
        ("a.mpg", "-c:v mpeg2video -c:a mp2"),
        ("a.flv", H264 + "-c:a aac"),
    ],
)
def test_a_video_keeps_its_picture_codecs_shape_and_time(run, tools, name, codecs):
    soundfile.write("s.wav", hiss(2), RATE)
    tools.make(PICTURE.format(2) + f"-i s.wav {codecs} -aspect 16:9 {name}")
    out = f"out{Path(name).suffix}"
    assert run(name, "-o", out).lines == []
    before, after = tools.probe(name), tools.probe(out)
    for field in ("codec_name", "codec_tag_string", "display_aspect_ratio", "r_frame_rate", "sample_rate"):
        assert [s.get(field) for s in after["streams"]] == [s.get(field) for s in before["streams"]], field
    assert float(after["format"]["duration"]) == pytest.approx(float(before["format"]["duration"]), abs=0.1)
    assert tools.digest(out, "v", copy=False) == tools.digest(name, "v", copy=False)
    if not name.endswith(".avi"):
        assert np.abs(delays(tools.sound(name), tools.sound(out))).max() < 0.005
    assert tools.sound(out).std() == pytest.approx(tools.sound(name).std() / 2, rel=0.15)


@pytest.mark.parametrize("source", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("target", ["b.mp4", "b.mov", "b.mkv", "b.ts"])
def test_sound_that_starts_late_stays_in_step_between_containers(run, tools, source, target):
    soundfile.write("s.wav", hiss(1.5), RATE)
    tools.make(PICTURE.format(2) + f"-itsoffset 0.4 -i s.wav {H264} -c:a aac {source}")
    assert run(source, "-o", target).status == 0
    assert tools.digest(target, "v", copy=False) == tools.digest(source, "v", copy=False)
    assert np.abs(delays(tools.sound(source), tools.sound(target))).max() < 0.005
    assert float(tools.probe(target)["format"]["duration"]) < 2.3


@pytest.mark.parametrize(("suffix", "aspect"), [(".mkv", "16:9"), (".mkv", "47:20"), (".mp4", "16:9")])
def test_an_aspect_ratio_that_only_the_container_gives_is_kept(run, tools, suffix, aspect):
    soundfile.write("s.wav", hiss(0.5), RATE)
    tools.make(PICTURE.format(0.5) + f"-i s.wav {H264} -c:a aac square.mp4")
    tools.make(f"-i square.mp4 -c copy -aspect {aspect} -metadata:s:v title=Wide a.mkv")
    assert run("a.mkv", "-o", f"b{suffix}").status == 0
    picture = tools.probe(f"b{suffix}")["streams"][0]
    assert picture["display_aspect_ratio"] == aspect and picture["tags"].get("title", "Wide") == "Wide"
    assert "the aspect ratio" in run("a.mkv", "-o", "b.ts").text


def test_a_trim_stays_trimmed_and_a_turn_turned(run, tools):
    soundfile.write("s.wav", hiss(4), RATE)
    tools.make(PICTURE.format(4) + f"-i s.wav {H264} -c:a aac whole.mp4")
    tools.make("-ss 1.5 -i whole.mp4 -t 2 -c copy -metadata:s:v rotate=90 a.mp4")
    assert run("a.mp4", "-o", "b.mp4").lines == []
    assert tools.digest("b.mp4", "v", copy=False) == tools.digest("a.mp4", "v", copy=False)
    assert np.abs(delays(tools.sound("a.mp4"), tools.sound("b.mp4"))).max() < 0.005


@pytest.mark.parametrize(
    "clock",
    ["PTS*1.004", "PTS*0.996", "PTS+0.02/TB*floor(T*2)", "PTS+0.01/TB*floor(T)", "PTS+3/TB*gt(T\\,5)"],
)
def test_sound_follows_its_timestamps(run, tools, clock):
    soundfile.write("s.wav", hiss(12), RATE)
    tools.make(PICTURE.format(1) + f"-i s.wav -af asetpts={clock} {H264} -c:a pcm_s16le a.mkv")
    assert run("a.mkv", "-o", "b.wav").status == 0
    before, after = tools.sound("a.mkv"), tools.sound("b.wav")
    assert abs(len(after) - len(before)) < 0.02 * RATE and np.abs(delays(before, after)).max() < 0.02


def test_a_long_gap_takes_no_memory(run, tools):
    soundfile.write("s.wav", hiss(2), RATE)
    tools.make("-i s.wav -af asetpts=PTS+600/TB*gt(T\\,1) -ar 16000 -c:a pcm_s16le a.mka")
    tracemalloc.start()
    assert run("a.mka", "-o", "b.flac").status == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert soundfile.info("b.flac").duration == pytest.approx(602, abs=0.02) and peak < 20e6


@pytest.mark.parametrize("suffix", [".mp3", ".opus", ".ogg", ".aac", ".wav", ".ts"])
def test_joined_files_are_whole_at_the_higher_rate_and_channels(run, tools, suffix):
    soundfile.write("s.wav", hiss(2, 2), RATE)
    tools.make(f"-i s.wav -ar 24000 -ac 1 one{suffix}")
    tools.make(f"-i s.wav two{suffix}")
    Path(f"a{suffix}").write_bytes(Path(f"one{suffix}").read_bytes() + Path(f"two{suffix}").read_bytes())
    assert run(f"a{suffix}", "-o", "b.wav", "--limit-db", 0).status == 0
    result, rate = soundfile.read("b.wav")
    assert (rate, result.shape[1]) == (RATE, 2) and len(result) / rate == pytest.approx(4.08, abs=0.12)
    assert np.corrcoef(result[:RATE].T)[0, 1] > 0.99 and abs(np.corrcoef(result[-RATE:].T)[0, 1]) < 0.2


def test_joined_transport_streams_stay_in_step(run, tools):
    soundfile.write("s.wav", hiss(2), RATE)
    tools.make(PICTURE.format(2) + f"-i s.wav {H264} -c:a ac3 one.ts")
    Path("a.ts").write_bytes(2 * Path("one.ts").read_bytes())
    assert run("a.ts", "-o", "b.mkv").status == 0
    shown = ("-select_streams", "v", "-show_entries", "frame=pts_time", "-of", "json")
    times = [
        float(f["pts_time"])
        for f in json.loads(tools.program("ffprobe", "-v", "error", *shown, "b.mkv"))["frames"]
    ]
    second = tools.sound("b.mkv")[round((times[50] - times[0]) * RATE) :]
    assert len(times) == 100 and np.abs(delays(tools.sound("one.ts"), second)).max() < 0.02


LAYOUTS = ["mono", "stereo", "2.1", "3.0", "4.0", "quad", "5.0", "5.1", "5.1(side)", "6.1", "7.1"]
SUFFIXES = [".wav", ".flac", ".opus", ".ogg", ".m4a", ".mov", ".mka", ".caf", ".aiff", ".w64", ".ac3", ".wv"]


@pytest.mark.parametrize("seed", range(48))
def test_channels_and_tags_survive_or_what_does_not_is_named(run, tools, seed):
    rng = np.random.default_rng(seed)
    layout, first, second = rng.choice(LAYOUTS), rng.choice(SUFFIXES), SUFFIXES[seed % len(SUFFIXES)]
    tags = [word for name, text in TAGS.items() for word in ("-metadata", f"{name}={text}")]
    tools.make(f"-f lavfi -i anullsrc=r={RATE}:cl={layout} -t 0.1 empty.wav")
    channels = soundfile.info("empty.wav").channels
    # Each channel has a pitch of its own, low enough for a subwoofer.
    pitches = 40 + 10 * rng.permutation(channels)
    tones = "|".join(f"0.2*sin(2*PI*{pitch}*t)" for pitch in pitches)
    tools.make(f"-f lavfi -i aevalsrc={tones}:c={layout}:s={RATE}:d=1 start.wav", *tags)
    source, before = "start.wav", tools.sound_stream("start.wav").get("channel_layout")
    for target in (f"a{first}", f"b{second}"):
        result = run(source, "-o", target, "--limit-db", 0)
        if result.status:
            assert len(result.lines) == 1 and channels > 2 and not Path(target).exists()
            assert Path(target).suffix in (".ogg", ".m4a", ".ac3", ".mov")
            return
        after = tools.sound_stream(target).get("channel_layout")
        spectra = np.abs(np.fft.rfft(tools.sound(target)[:RATE], RATE, axis=0))
        # FFmpeg 5's name for AAC's 6.1, which has the pair before the back centre.
        if (layout, after) == ("6.1", "6.1(back)"):
            spectra, after = spectra[:, [0, 1, 2, 3, 6, 4, 5]], "6.1"
        np.testing.assert_array_equal(spectra.argmax(0), pitches)
        np.testing.assert_allclose(spectra.max(0), 0.1 * RATE, rtol=0.25)
        assert after == before or channels <= 2 or "its channels" in result.text
        old, new = tools.tags(source), tools.tags(target)
        for name, text in TAGS.items():
            assert old.get(name) != text or text in new.values() or name in result.text
        source, before = target, after


@pytest.mark.parametrize("source", ["a.wav", "a.flac"])
@pytest.mark.parametrize("target", ["b.m4a", "b.ogg", "b.ac3", "b.opus", "b.flac", "b.mov"])
def test_no_microphone_is_taken_for_a_subwoofer(run, tools, source, target):
    soundfile.write(source, hiss(0.5, 6), RATE)
    result = run(source, "-o", target)
    if result.status:
        assert "subwoofer" in result.text and target not in ("b.flac", "b.mov")
    else:
        np.testing.assert_allclose(tools.sound(target).std(0), hiss(0.5, 6).std(0) / 2, rtol=0.2)


@pytest.mark.parametrize(
    ("name", "codec", "kilobits"),
    [
        ("a.mp3", "libmp3lame", 320),
        ("a.mp3", "libmp3lame", 64),
        ("a.m4a", "aac", 96),
        ("a.mka", "aac", 160),
        ("a.opus", "libopus", 48),
        ("a.ogg", "libvorbis", 256),
        ("a.ac3", "ac3", 448),
    ],
)
def test_the_bit_rate_follows_the_input_unless_one_is_chosen(run, tools, name, codec, kilobits):
    soundfile.write("s.wav", 0.1 * np.random.default_rng(0).standard_normal((4 * RATE, 2)), RATE)
    tools.make(f"-i s.wav -c:a {codec} -b:a {kilobits}k {name}")
    assert run(name, "-o", "same/").lines == run(name, "-o", "set/", "--bitrate", "128k").lines == []
    assert tools.sound_stream(f"same/{name}")["codec_name"] == tools.sound_stream(name)["codec_name"]
    assert Path("same", name).stat().st_size == pytest.approx(Path(name).stat().st_size, rel=0.25)
    assert Path("set", name).stat().st_size == pytest.approx(128_000 * 4 / 8, rel=0.25)


@pytest.mark.parametrize("source", ["a.mp3", "a.flac", "a.m4a"])
@pytest.mark.parametrize("target", ["b.mp3", "b.flac", "b.m4a", "b.opus", "b.mka"])
def test_tags_and_cover_art_cross_formats(run, tools, source, target):
    soundfile.write("s.wav", hiss(0.5), RATE)
    tools.make(PICTURE.format(1) + "-frames 1 cover.png")
    tags = TAGS | {"album_artist": "Various", "copyright": "Ours"}
    words = [word for name, text in tags.items() for word in ("-metadata", f"{name}={text}")]
    tools.make(f"-i s.wav -i cover.png -map 0 -map 1 -c:v copy -disposition:v attached_pic {source}", *words)
    assert run(source, "-o", target).lines == []
    assert tags.items() <= tools.tags(target).items()
    assert tools.digest(target, "v") == tools.digest(source, "v")


def test_tags_that_ffmpeg_would_rewrite_are_kept_byte_for_byte(run, tools):

    soundfile.write("plain.mp3", hiss(0.5), RATE)
    frames = {b"TIT2": b"\0Caf\xe9", b"USLT": b"\0eng\0La la", b"POPM": b"me\0\xff"}
    body = b"".join(name + struct.pack(">IH", len(data), 0) + data for name, data in frames.items())
    head, tail = b"ID3\3\0\0" + struct.pack(">I", len(body)) + body, b"TAGCaf\xe9".ljust(128, b"\0")
    Path("a.mp3").write_bytes(head + Path("plain.mp3").read_bytes() + tail)
    assert run("a.mp3", "-o", "b.mp3").lines == []
    content = Path("b.mp3").read_bytes()
    assert content.startswith(head + b"\xff") and content.endswith(tail)

    tools.make(
        "-i plain.mp3 -c:a aac -movflags use_metadata_tags -metadata com.apple.quicktime.make=Ours a.mov"
    )
    assert run("a.mov", "-o", "b.mov").lines == []
    assert tools.tags("b.mov")["com.apple.quicktime.make"] == "Ours"


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def test_a_field_recorders_chunks_are_kept_or_named(run, tools):
    soundfile.write("plain.wav", hiss(0.5)[:-1], RATE, "PCM_24")
    plain = Path("plain.wav").read_bytes()
    before = chunk(b"bext", b"Scene 4".ljust(602, b"\0")) + chunk(b"auxi", bytes(range(68)))
    after = chunk(b"iXML", b"<BWFXML/>") + chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Caf\xe9\0"))
    after += chunk(b"cue ", struct.pack("<III4sIII", 1, 1, 99, b"data", 0, 0, 99))
    Path("a.wav").write_bytes(chunk(b"RIFF", plain[8:36] + before + plain[36:] + after))
    assert run("a.wav", "-o", "b.wav", "--limit-db", 0).lines == []
    assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()
    (line,) = run("a.wav", "-o", "b.flac").lines
    assert all(name in line for name in ("bext", "auxi", "iXML", "markers"))
    assert tools.tags("b.flac")["title"] == "Café"


def test_a_cameras_timecode_date_language_and_pcm_are_kept(run, tools):
    soundfile.write("s.wav", hiss(1), RATE)
    marks = "-timecode 10:20:30:00 -metadata creation_time=2020-05-01T10:00:00Z -metadata:s:a language=fra"
    tools.make(PICTURE.format(1) + f"-i s.wav {H264} -c:a pcm_s16be {marks} a.mov")
    tools.make(
        "-i a.mov -map v -map a -c copy -f mov -brand mp42 -metadata creation_time=2020-05-01T10:00:00Z a.mp4"
    )
    for suffix in (".mov", ".mp4"):
        assert run(f"a{suffix}", "-o", f"b{suffix}").lines == []
        tags, sound = tools.tags(f"b{suffix}"), tools.sound_stream(f"b{suffix}")
        assert (tags["timecode"], tags["creation_time"][:16]) == ("10:20:30:00", "2020-05-01T10:00")
        assert (sound["codec_name"], sound["tags"]["language"]) == ("pcm_s16be", "fra")


@pytest.mark.parametrize(
    ("suffix", "extra"),
    [(".mkv", "-attach a.srt -metadata:s:t mimetype=text/plain"), (".mp4", "-c:s mov_text")],
)
def test_other_tracks_subtitles_chapters_and_attachments_are_copied(run, tools, suffix, extra):
    for seed in range(2):
        soundfile.write(f"{seed}.wav", hiss(2, seed=seed), RATE)
    Path("a.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nHello\n")
    Path("chapters").write_text(
        ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=20\ntitle=Ünø\n", "utf-8"
    )
    inputs = "-i 0.wav -i 1.wav -i a.srt -i chapters -map 0 -map 1 -map 2 -map 3 -map_chapters 4"
    marks = "-disposition:a:0 0 -disposition:a:1 default -metadata:s:a:0 language=deu"
    source = f"a{suffix}"
    tools.make(PICTURE.format(2) + f"{inputs} {H264} -c:a aac {marks} {extra} {source}")

    def outline(name):
        found = tools.probe(name)
        streams = [
            (s.get("codec_name"), s["disposition"], s.get("tags", {}).get("language"))
            for s in found["streams"]
        ]
        return streams, [(chapter["end_time"], chapter["tags"]) for chapter in found["chapters"]]

    for options, cleaned in (([], [1]), (["--tracks", "1"], [0]), (["--tracks", "all"], [0, 1])):
        assert run(source, "-o", f"b{suffix}", "--overwrite", *options).lines == []
        assert outline(f"b{suffix}") == outline(source)
        for stream in ("v", "s", *(f"a:{track}" for track in {0, 1} - set(cleaned))):
            assert tools.digest(f"b{suffix}", stream) == tools.digest(source, stream)
        for track in cleaned:
            assert tools.sound(f"b{suffix}", track).std() == pytest.approx(hiss(2).std() / 2, rel=0.15)

    refusal = run(source, "-o", "b.wav")
    assert refusal.status == 1 and "--tracks" in refusal.text
    (line,) = run(source, "-o", "b.wav", "--tracks", "2").lines
    assert all(name in line for name in ("picture", "other sound", "subtitles", "chapters"))
    assert "no sound track 3" in run(source, "-o", "c.wav", "--tracks", "3").text
