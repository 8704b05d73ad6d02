"""What the bundled speech model does to recordings as people bring them."""

import jax
import numpy as np
import pytest
import soundfile
from scipy import signal

import enhancer
from signal_core.audio_io import find_audio, read_audio, write_audio
from signal_core.audio_io.resample import resample
from signal_core.metrics import estoi, least_kept, pesq, si_sdr, snr, survival

RATE = 16000
SPEECH_MODELS = ["speech", "speech_large", "fno"]


@pytest.fixture(scope="module")
def model():
    return enhancer.load("speech")


@pytest.fixture(scope="module")
def pairs_48k(corpus):
    folder = corpus / "valid/pairs_48k"
    return [
        tuple(read_audio(folder / kind / path.name)[0][:, 0] for kind in ("clean", "noisy"))
        for path in find_audio(folder / "clean")
    ]


@pytest.fixture(scope="module")
def pairs(pairs_48k):
    return [tuple(resample(audio, 48000, RATE) for audio in pair) for pair in pairs_48k]


def decibels(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float)))


def band(audio, rate, low, high):
    frequencies = np.fft.rfftfreq(len(audio), 1 / rate)
    return np.fft.irfft(np.fft.rfft(audio) * ((frequencies >= low) & (frequencies <= high)), len(audio))


def test_the_example_comes_back_cleaner_with_no_delay(model, example):
    clean, noisy = example
    result = model(noisy, RATE)
    assert snr(clean, result) > snr(clean, noisy) + 6
    assert np.correlate(result, clean[100:-100]).argmax() == 100


@pytest.mark.parametrize("level_db", [-200, -50, 20, 90])
def test_the_result_does_not_depend_on_level(model, example, level_db):
    gain = 10 ** (level_db / 20)
    assert snr(model(example[1], RATE), model(example[1] * gain, RATE) / gain) > 70


def test_long_silence_does_no_harm(model, example):
    clean, noisy = example
    silence = np.zeros(21 * RATE, np.float32)
    result = model(np.concatenate([silence, noisy, silence, noisy]), RATE).reshape(2, -1)
    assert not result[:, : len(silence)].any()
    for speech in result[:, len(silence) :]:
        assert si_sdr(clean, speech) > si_sdr(clean, model(noisy, RATE)) - 0.3


def test_a_pause_longer_than_a_chunk_is_quiet(model, example):
    clean, noisy = example
    pause = np.tile(noisy - clean, 5)
    result = model(np.concatenate([noisy, pause, noisy]), RATE)
    assert decibels(result[len(noisy) : -len(noisy)]) < decibels(pause) - 15
    assert si_sdr(clean, result[-len(noisy) :]) > si_sdr(clean, result[: len(noisy)]) - 1


@pytest.mark.parametrize("gain", [0.5, -0.5])
def test_a_voice_in_unrelated_noise_stays_where_it_was(model, example, gain):
    clean, noisy = example
    noise = noisy - clean
    left, right = model(np.stack([noisy, gain * clean + 0.7 * noise[::-1]], 1), RATE).T
    assert np.dot(right, clean) / np.dot(left, clean) == pytest.approx(gain, rel=0.1)


def test_two_talkers_on_two_channels_stay_apart(model, example):
    talkers = np.stack([example[1], 0.1 * np.roll(example[1], 2 * RATE)], 1)
    for talker, result in zip(talkers.T, model(talkers, RATE).T, strict=True):
        assert snr(model(talker, RATE), result) > 70


def test_chunks_score_as_the_whole_clip_does(model, pairs, example):
    clean, changing = (np.concatenate(clips) for clips in zip(*pairs, strict=True))
    assert len(clean) > 3 * model.spec.samples(model.spec.chunk, RATE)
    fan = np.resize(example[1] - example[0], len(clean))
    steady = clean + fan * (0.3 * clean.std() / fan.std())
    ends = np.cumsum([len(sentence) for sentence, _ in pairs])[:-1]
    in_one_piece = jax.jit(lambda audio: model.module.apply(model.variables, audio[None], RATE)[0])

    def score(audio):
        """By sentence, as PESQ cannot take a minute of speech."""
        return np.mean(
            [pesq(*pair) for pair in zip(np.split(clean, ends), np.split(audio, ends), strict=True)]
        )

    def lead_of_chunks(noisy):
        return score(model(noisy, RATE)) - score(np.asarray(in_one_piece(noisy)))

    assert abs(lead_of_chunks(steady)) < 0.02
    # When each sentence has its own noise, a chunk's statistics suit it better than the whole clip's do.
    assert lead_of_chunks(changing) > -0.02


def test_clean_speech_is_left_alone(model, pairs):
    assert np.mean([snr(clean, model(clean, RATE)) for clean, _ in pairs]) > 20


@pytest.mark.parametrize("name", SPEECH_MODELS)
def test_speech_keeps_its_level(name, example):
    clean, noisy = example
    assert np.dot(enhancer.load(name)(noisy, RATE), clean) / np.dot(clean, clean) == pytest.approx(
        1, abs=0.04
    )


@pytest.mark.parametrize("name", SPEECH_MODELS)
def test_a_room_is_not_taken_for_noise(name, example):
    clean = example[0]
    tail = np.random.default_rng(0).standard_normal(RATE) * 10 ** (-3 * np.arange(RATE) / (0.7 * RATE))
    in_room = clean + signal.fftconvolve(clean, tail / np.linalg.norm(tail))[: len(clean)]
    assert snr(in_room, enhancer.load(name)(in_room, RATE)) > 20


@pytest.mark.parametrize("name", SPEECH_MODELS)
def test_rumble_under_clean_speech_is_removed(name, example):
    clean = example[0]
    rumble = band(np.random.default_rng(0).standard_normal(len(clean)), RATE, 5, 25)
    noisy = clean + rumble * (0.3 * clean.std() / rumble.std())
    assert snr(clean, enhancer.load(name)(noisy, RATE)) > snr(clean, noisy) + 12


def vowel(pitch, formants, seconds=1.5):
    """Built here, by other means than the voices in training."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.015 * np.sin(2 * np.pi * 5.5 * time))) / RATE
    sound = sum(np.cos(k * phase) / k for k in range(1, int(7000 / pitch)))
    return sum(signal.lfilter(*signal.iirpeak(hertz, 7, RATE), sound) for hertz in formants)


@pytest.mark.parametrize("name", SPEECH_MODELS)
def test_no_voice_is_lost_between_a_hosts_sentences(name, example):
    model, (host, noisy) = enhancer.load(name), example
    other = resample(host[RATE // 2 : 3 * RATE], 1.2, 1)
    tail = np.random.default_rng(0).standard_normal(RATE) * 10 ** (-3 * np.arange(RATE) / (0.6 * RATE))
    voices = {
        "a quiet guest on the phone": (band(other, RATE, 300, 3400), -14),
        "a far talker": (signal.fftconvolve(other, tail)[: len(other)], -12),
        "a sung note": (vowel(260, (650, 1100, 2700)), 0),
        "a shout": (vowel(620, (900, 1500, 3000)), 8),
    }
    for kind, (voice, level_db) in voices.items():
        voice = voice * (10 ** (level_db / 20) * host.std() / voice.std())
        scene = np.concatenate([host[: 3 * RATE], voice, host[3 * RATE :]])
        scene += 0.03 * np.resize(noisy - host, len(scene))
        assert least_kept(voice, model(scene, RATE)[3 * RATE :][: len(voice)], RATE) > -3, kind
    hum = np.concatenate([host[: 3 * RATE], 1.8 * (noisy - host)[: 2 * RATE], host[3 * RATE :]])
    assert decibels(model(hum, RATE)[3 * RATE : 5 * RATE]) < decibels(hum[3 * RATE : 5 * RATE]) - 20


@pytest.mark.parametrize("name", [*SPEECH_MODELS, "speech_dry", "speech_paper"])
def test_three_talkers_at_once_are_kept(name, example):
    voices = [np.resize(resample(np.roll(example[0], k * RATE), 1 + 0.13 * k, 1), 5 * RATE) for k in range(3)]
    assert snr(sum(voices), enhancer.load(name)(sum(voices), RATE)) > 15


@pytest.mark.parametrize("name", SPEECH_MODELS)
def test_nothing_loud_changes_the_quiet_speech_beside_it(name, example):
    model, (clean, noisy) = enhancer.load(name), example
    quiet = 0.01 * np.concatenate([noisy, (noisy - clean)[: 3 * RATE]])
    burst = np.random.default_rng(0).standard_normal(2 * RATE)
    events = {
        "click": burst[:80],
        "bang": burst * np.exp(-np.arange(2 * RATE) / 2000),
        "talker": clean[RATE : 3 * RATE],
    }
    alone = survival(0.01 * clean, model(quiet, RATE)[: len(clean)], RATE)
    for kind, event in events.items():
        scene = quiet.copy()
        scene[len(clean) + RATE // 2 :][: len(event)] += event
        beside = survival(0.01 * clean, model(scene, RATE)[: len(clean)], RATE)
        assert np.nanmax(np.abs(beside - alone)) < 1, kind


@pytest.mark.parametrize("name", [*SPEECH_MODELS, "speech_live", "speech_dry", "speech_paper"])
def test_hiss_and_a_whistle_above_8_khz_go_while_someone_speaks(name, example):
    model, clean = enhancer.load(name), resample(example[0], RATE, 48000)
    power = clean[: len(clean) // 960 * 960].reshape(-1, 960).var(axis=1)
    speaking = np.flatnonzero(np.repeat(power > 0.1 * power.max(), 960))
    hiss = 0.1 * clean.std() * np.random.default_rng(0).standard_normal(len(clean))
    whistle = 0.2 * clean.std() * np.sin(2 * np.pi * 12000 / 48000 * np.arange(len(clean)))
    for noise, least_db in ((hiss, 20), (whistle, 25)):
        before, after = (band(x, 48000, 8500, 24000)[speaking] for x in (noise, model(clean + noise, 48000)))
        assert decibels(before) - decibels(after) > least_db


def test_speech_paper_is_as_printed_and_cleans(example):
    model, (clean, noisy) = enhancer.load("speech_paper"), example
    assert snr(clean, model(noisy, RATE)) > snr(clean, noisy) + 6
    printed = {"kernel": "paper", "frame": 510, "hop": 160, "window": "hamming", "order_choice": "learned"}
    assert model.saved.config.items() >= printed.items()
    run = model.saved.provenance
    while run["train_only"]:
        run = run["started_from"]
    assert (
        run["loss"].items() >= {"magnitude": 0.9, "complex": 0.1, "waveform": 0.2, "compression": 1}.items()
    )


def test_speech_dry_removes_a_room_and_keeps_the_loudness(example):
    model, clean = enhancer.load("speech_dry"), example[0]
    tail = np.random.default_rng(0).standard_normal(RATE) * 10 ** (-3 * np.arange(RATE) / (0.7 * RATE))
    in_room = clean + signal.fftconvolve(clean, 1.5 * tail / np.linalg.norm(tail))[: len(clean)]
    dried = model(in_room, RATE)
    assert estoi(clean, dried) > estoi(clean, in_room) + 0.15
    assert decibels(dried) == pytest.approx(decibels(in_room), abs=1.5)
    assert pesq(clean, model(clean, RATE)) > 4.2


@pytest.mark.parametrize("cutoff", [4000, 7000])
def test_an_emptied_top_band_does_no_harm(model, pairs, cutoff):
    """The reference is the full-band result, cut afterwards, so that both are judged on the same band."""
    losses = []
    for clean, noisy in pairs:
        target, emptied, cut_after = (
            band(audio, RATE, 0, cutoff) for audio in (clean, noisy, model(noisy, RATE))
        )
        losses.append(si_sdr(target, cut_after) - si_sdr(target, model(emptied, RATE)))
    assert np.mean(losses) < 0.5


@pytest.mark.parametrize("rate", [44100, 48000])
def test_the_band_above_8_khz_keeps_speech_and_loses_noise(model, pairs_48k, rate):
    kept, losses, falls = [], [], []
    for pair in pairs_48k:
        clean, noisy = (resample(audio, 48000, rate) for audio in pair)
        high = [decibels(band(audio, rate, 8000, rate)) for audio in (clean, model(clean, rate))]
        kept.append(high[1] - high[0])

        low_clean, low_noisy, low_result = (
            resample(x, rate, RATE) for x in (clean, noisy, model(noisy, rate))
        )
        losses.append(si_sdr(low_clean, model(low_noisy, RATE)) - si_sdr(low_clean, low_result))

        # The pairs' own noise has little above 8 kHz, so hiss is added. Each clip opens with a pause.
        hissing = noisy + 0.3 * clean.std() * np.random.default_rng(0).standard_normal(len(clean))
        before, after = (audio[: rate // 4] for audio in (hissing, model(hissing, rate)))
        falls.append(
            [
                decibels(band(before, rate, *edges)) - decibels(band(after, rate, *edges))
                for edges in ((0, 8000), (8000, rate))
            ]
        )
    assert np.abs(kept).max() < 3
    assert np.mean(losses) < 0.5
    below, above = np.transpose(falls)
    assert above.mean() > 15
    # With the rest, clip by clip. Past 20 dB the difference no longer matters.
    assert np.all(above > np.minimum(below, 20) - 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, example, command):
    """One sentence in many forms under in/, and what one run of the command made of them under out/."""
    root = tmp_path_factory.mktemp("forms")
    noisy, inputs = example[1], root / "in"
    for suffix in (".wav", ".mp3", ".ogg", ".opus", ".m4a"):
        write_audio(inputs / f"plain{suffix}", noisy, RATE)
    write_audio(inputs / "plain.webm", resample(noisy, RATE, 48000), 48000)
    write_audio(inputs / "stereo.wav", resample(noisy, RATE, 48000)[:, None] * [1, 0.5], 48000, "PCM_24")
    write_audio(inputs / "phone.wav", resample(noisy, RATE, 8000), 8000, "ULAW")
    write_audio(inputs / "quiet.wav", noisy * 10 ** ((-50 - decibels(noisy)) / 20), RATE)
    write_audio(inputs / "offset.wav", noisy + 0.3, RATE)
    write_audio(inputs / "loud.wav", noisy * 8, RATE, "FLOAT")
    write_audio(inputs / "ten_ms.wav", noisy[RATE : RATE + 160], RATE)
    write_audio(inputs / "silence.wav", np.zeros(RATE // 4), RATE)
    soundfile.write(inputs / "nan.wav", np.where(np.arange(len(noisy)) == 999, np.nan, noisy), RATE, "FLOAT")
    wav, mp3 = ((inputs / f"plain{suffix}").read_bytes() for suffix in (".wav", ".mp3"))
    for name, content in {
        "streamed.wav": wav[:4] + b"\xff" * 4 + wav[8:40] + b"\xff" * 4 + wav[44:],
        "zero_size.wav": wav[:4] + bytes(4) + wav[8:40] + bytes(4) + wav[44:],
        "truncated.wav": wav[: len(wav) // 2],
        "truncated.mp3": mp3[: len(mp3) // 2],
        "no_samples.wav": wav[:40] + bytes(4),
        "not_audio.wav": b"not audio\n",
    }.items():
        (inputs / name).write_bytes(content)
    result = command(inputs, "-o", root / "out")
    (root / "log").write_text(f"{result.stderr}exit {result.returncode}")
    return root


@pytest.mark.filterwarnings("ignore:.*cut short")
@pytest.mark.parametrize(
    "name",
    [
        *(f"plain{suffix}" for suffix in (".wav", ".mp3", ".ogg", ".opus", ".m4a", ".webm")),
        *("stereo.wav", "phone.wav", "truncated.wav", "truncated.mp3"),
    ],
)
def test_each_form_comes_back_whole_and_cleaner(folder, example, name):
    (before, rate), (after, rate_after) = (read_audio(folder / side / name) for side in ("in", "out"))
    assert (after.shape, rate_after) == (before.shape, rate)
    clean = resample(example[0], RATE, rate)[: len(before)]
    assert si_sdr(clean, after[: len(clean), 0]) > si_sdr(clean, before[: len(clean), 0]) + 4
    if name.endswith(".wav"):
        assert soundfile.info(folder / "out" / name).subtype == soundfile.info(folder / "in" / name).subtype


@pytest.mark.parametrize(
    ("name", "least_db"),
    [
        ("streamed.wav", 99),
        ("zero_size.wav", 99),
        ("nan.wav", 40),
        ("offset.wav", 40),
        ("loud.wav", 60),
        ("quiet.wav", 35),
    ],
)
def test_these_forms_give_the_plain_result_at_their_own_level(folder, example, name, least_db):
    gain = np.nanstd(read_audio(folder / "in" / name)[0]) / example[1].std()
    plain, result = (read_audio(folder / "out" / each)[0][:, 0] for each in ("plain.wav", name))
    assert snr(plain, result / gain) > least_db


def test_edge_forms_and_the_commands_report(folder):
    left, right = read_audio(folder / "out/stereo.wav")[0].T
    assert snr(left / 2, right) > 80
    assert np.abs(read_audio(folder / "out/loud.wav")[0]).max() > 2
    assert len(read_audio(folder / "out/ten_ms.wav")[0]) == 160
    np.testing.assert_array_equal(read_audio(folder / "out/silence.wav")[0], np.zeros((RATE // 4, 1)))
    assert not any((folder / "out" / name).exists() for name in ("no_samples.wav", "not_audio.wav"))
    *lines, summary, status = (folder / "log").read_text().splitlines()
    causes = [
        "nan.wav: warning: 1 NaN",
        "no_samples.wav: holds no",
        "not_audio.wav: not audio",
        "mp3: warning: cut",
        "truncated.wav: warning: cut",
    ]
    assert all(cause in line for cause, line in zip(causes, sorted(lines), strict=True))
    assert (summary, status) == ("enhancer: 18 enhanced, 0 already done, 2 failed", "exit 1")
