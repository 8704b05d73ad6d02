"""The bundled radio model: its targets, and its safety on awkward input. Compiling it is the main cost."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy import signal

import enhancer
from experiments.radio.classical import BLIND_FILTERS
from experiments.radio.probes import HARD_CASES, KINDS, RECEIVED
from signal_core.metrics import snr

REAL_CASES = {name: probe for name, probe in (KINDS | HARD_CASES).items() if not probe.iq}


@pytest.fixture(scope="module")
def em():
    model = enhancer.load("em")
    return lambda waveform: model(waveform, None)


def pairs(probe, snr_db, count=4):
    rng = np.random.default_rng(2024)
    return [probe.pair(rng, snr_db) for _ in range(count)]


def score(system, probe, snr_db, count=4):
    return np.mean([snr(clean, system(noisy)) for noisy, clean in pairs(probe, snr_db, count)])


@pytest.fixture(scope="module")
def from_minus_10_db(command, tmp_path_factory):
    """Each kind's mean SNR after one run of the command on a folder."""
    root = tmp_path_factory.mktemp("kinds")
    (root / "in").mkdir()
    references = {}
    for name, probe in KINDS.items():
        noisy, references[name] = zip(*pairs(probe, -10), strict=True)
        for index, waveform in enumerate(noisy):
            np.save(root / "in" / f"{name} {index}.npy", waveform)
    result = command(root / "in", "-o", root / "out", "--model", "em")
    assert result.returncode == 0, result.stderr
    return {
        name: np.mean(
            [snr(clean, np.load(root / "out" / f"{name} {i}.npy")) for i, clean in enumerate(cleans)]
        )
        for name, cleans in references.items()
    }


@pytest.mark.parametrize("name", ["Rising chirp", "Falling chirp"])
def test_chirps_go_from_minus_10_to_25_db(from_minus_10_db, name):
    assert from_minus_10_db[name] >= 25


@pytest.mark.parametrize("snr_db", [-10, 15])
@pytest.mark.parametrize("name", ["Tone", "Triangle", "Square", "Rising chirp"])
def test_a_lone_wave_comes_within_3_db_of_the_cramer_rao_bound(em, name, snr_db):
    unknowns = 4 if "chirp" in name else 3
    bound = snr_db + 10 * np.log10(KINDS[name].samples / unknowns)
    assert score(em, KINDS[name], snr_db, count=12) > bound - 3


@pytest.mark.parametrize(
    ("name", "least"), [("Band-limited square", 27), ("Chirp burst, 20% of the time", 20), ("FM", 18)]
)
def test_what_only_resembles_a_lone_wave_is_not_taken_for_one(em, name, least):
    assert score(em, REAL_CASES[name], -10, count=8) > least


def test_it_leads_the_best_blind_filter_for_each_kind(from_minus_10_db):
    leads = [
        from_minus_10_db[name] - max(score(blind, KINDS[name], -10) for blind in BLIND_FILTERS.values())
        for name in ("Tone", "Square", "Triangle", "QPSK", "FM")
    ]
    assert np.mean(leads) >= 3, leads
    assert min(leads) >= -1, leads


@pytest.mark.parametrize("name", REAL_CASES)
def test_a_good_signal_is_not_made_worse(em, name):
    assert score(em, REAL_CASES[name], 20, count=2) >= 20
    assert score(em, REAL_CASES[name], 200, count=1) >= 30


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_level_makes_no_difference(em, scale):
    noisy, _ = KINDS["QPSK"].pair(np.random.default_rng(0), 0)
    assert snr(em(noisy), em(noisy * np.float32(scale)).astype(float) / scale) > 60


def test_an_offset_and_a_dropout_are_kept_and_do_not_stop_the_denoising(em):
    noisy, clean = KINDS["Tone"].pair(np.random.default_rng(0), -10)
    offset = 50 * clean.std()
    assert snr(clean, em(noisy + offset) - offset) > 25
    noisy[12_800:25_600] = clean[12_800:25_600] = 0
    result = em(noisy)
    assert not result[12_800:25_600].any()
    assert snr(clean, result) > 25


@pytest.mark.parametrize(
    "waveform", [np.zeros(100), np.ones(1), np.full(70_000, -3.0), np.eye(1, 5000, 77)[0]]
)
def test_silence_constants_and_an_impulse_come_back(em, waveform):
    np.testing.assert_allclose(em(waveform), waveform, atol=1e-3)


def test_noise_alone_is_removed(em):
    assert em(np.random.default_rng(0).normal(size=200_000)).std() < 0.05


def test_the_command_keeps_the_negative_frequencies_of_a_long_iq_file(command, tmp_path):
    time = np.arange(150_000)
    clean = 0.01 * np.exp(-2j * np.pi * (0.1 * time + 1e-6 * time**2))
    noise = np.random.default_rng(0).normal(scale=0.01 * 5**0.5, size=(len(time), 2))
    soundfile.write(tmp_path / "in.wav", np.stack([clean.real, clean.imag], 1) + noise, 2_400_000, "PCM_16")
    result = command(tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--model", "em")
    assert result.returncode == 0, result.stderr
    samples, rate = soundfile.read(tmp_path / "out.wav")
    assert rate == 2_400_000
    assert snr(clean, samples[:, 0] + 1j * samples[:, 1]) >= 25


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize("name", list(RECEIVED)[1:])
def test_a_receivers_filter_steps_and_impulses_hardly_matter(em, name, iq):
    white, found = (score(em, RECEIVED[each]._replace(iq=iq), -10, count=8) for each in ("White noise", name))
    assert found > (20 if "step" in name or "impulses" in name else white - 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_packet_in_an_fm_receivers_audio_is_kept(em, seed):
    """From a real discriminator, which the training data only imitates."""
    rng, size, packet = np.random.default_rng(seed), 60_000, slice(15_000, 15_000 + 6000 * (1 + seed))
    data = signal.resample_poly(rng.choice([-1.0, 1.0], size // 5), 5, 1)
    carrier = np.zeros(size, complex)
    carrier[packet] = np.exp(2j * np.pi * 0.06 * np.cumsum(data))[packet]
    noise = 0.15 * (rng.normal(size=size) + 1j * rng.normal(size=size))
    received = signal.lfilter(signal.firwin(41, 0.45), 1, carrier + noise)
    audio = np.angle(received[1:] * received[:-1].conj())
    assert snr(audio[packet], em(audio)[packet]) > 25


def test_a_dongles_pipe_lets_rtl_433_decode_what_it_could_not(program, tmp_path):
    rng, bits = np.random.default_rng(0), "1011001110001111"
    pulses = np.repeat([level for bit in bits for level in (1, bit == "0", 0)], 125)
    keyed = np.pad(pulses, (90_000, 60_000))
    noisy = 0.15 * keyed * np.exp(0.5j * np.arange(len(keyed))) + 0.12 * rng.normal(size=2 * len(keyed)).view(
        complex
    )
    dongle = np.round(127.5 + 128 * noisy.view(float)).clip(0, 255).astype(np.uint8).tobytes()

    def decoded(samples):
        device = "n=x,m=OOK_PWM,s=500,l=1000,r=3000,bits=16"
        lines = program(
            "rtl_433",
            "-c",
            "0",
            "-R",
            "0",
            "-X",
            device,
            "-Y",
            "minlevel=-30",
            "-F",
            "json",
            "-r",
            "cu8:-",
            given=samples,
        )
        return [code for line in lines.splitlines() for code in json.loads(line)["codes"]]

    assert not decoded(dongle)
    words = [sys.executable, "-m", "enhancer", "-", "-o", "-", "--raw", "cu8", "--model", "em"]
    assert decoded(subprocess.run(words, input=dongle, capture_output=True, check=True).stdout) == [
        f"{{16}}{int(bits, 2):04x}"
    ]


def test_a_chirp_under_the_noise_is_annotated_with_its_rate(command, tmp_path):
    time = np.arange(150_000)
    noise = np.random.default_rng(0).normal(scale=5**0.5, size=2 * len(time)).view(complex)
    (np.exp(2j * np.pi * (-0.1 * time + 1e-6 * time**2)) + noise).astype(np.complex64).tofile(
        tmp_path / "a_433M_250k.cf32"
    )
    result = command(
        tmp_path / "a_433M_250k.cf32", "--model", "em", "--annotate", "--plot", tmp_path / "a.png"
    )
    assert result.returncode == 0, result.stderr
    (found,) = json.loads((tmp_path / "a_433M_250k.clean.sigmf-meta").read_text())["annotations"]
    assert found["core:label"] == "chirp" and found["core:sample_count"] > 149_000
    assert found["fracfusion:chirp_rate"] == pytest.approx(2e-6 * 250e3**2, rel=1e-3)
