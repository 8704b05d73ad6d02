"""The causal model through its stream: what a call throws at it, and agreement with the trained form."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import soxr

import enhancer
from enhancer.export import export
from signal_core.metrics import si_sdr, snr

RATE, HOP = 16000, 256


@pytest.fixture(scope="module")
def live():
    return enhancer.load("speech_live")


def streamed(model, audio, rate=RATE, block=HOP):
    stream = model.stream(rate, *audio.shape[1:])
    pieces = [stream.push(audio[start : start + block]) for start in range(0, len(audio), block)]
    return np.concatenate([*pieces, stream.flush()])


@pytest.fixture(scope="module")
def cleaned(live, example):
    return streamed(live, example[1])


def test_it_cleans_the_example(example, cleaned):
    clean, noisy = example
    assert si_sdr(clean, cleaned) > si_sdr(clean, noisy) + 6


def test_steps_agree_with_the_form_that_is_trained_and_with_a_whole_call(live, example, cleaned):
    parallel = jax.jit(live.module.apply, static_argnums=2)(live.variables, example[1][None], RATE)[0]
    np.testing.assert_allclose(cleaned, parallel, atol=2e-5)
    np.testing.assert_allclose(cleaned, live(example[1], RATE), atol=2e-5)


def test_any_blocks_give_the_same_samples_and_at_most_32_ms_is_held_back(live, example, cleaned):
    stream, pieces, given = live.stream(RATE), [], 0
    assert stream.latency < 0.032 * RATE
    for block in np.split(example[1], np.sort(np.random.default_rng(0).integers(len(cleaned), size=300))):
        pieces.append(stream.push(block))
        given += len(block)
        assert given - sum(map(len, pieces)) <= stream.latency
    np.testing.assert_array_equal(np.concatenate([*pieces, stream.flush()]), cleaned)


@pytest.mark.parametrize("samples", [1, HOP - 1, HOP, 2 * HOP + 1])
def test_the_shortest_recordings_keep_their_length(live, example, samples):
    assert streamed(live, example[1][:samples]).shape == (samples,)


def test_a_hop_is_within_3_percent_of_16_ms_at_every_rate(live):
    rates = np.arange(8000, 192_001, 25)
    seconds = np.array([live.module.hop(rate) for rate in rates.tolist()]) / rates
    assert np.abs(seconds / 0.016 - 1).max() < 0.03


@pytest.mark.parametrize("rate", [8000, 44100])
def test_other_rates_are_cleaned_as_well_and_each_channel_by_itself(live, example, cleaned, rate):
    clean, noisy = (soxr.resample(part, RATE, rate) for part in example)
    result = streamed(live, np.stack([noisy, 0 * noisy], axis=1), rate, block=441)
    assert si_sdr(clean, result[:, 0]) > si_sdr(example[0], cleaned) - 2
    assert not result[:, 1].any()
    if rate > RATE:
        treble = (
            0.05
            * soxr.resample(example[0], RATE, rate)
            * np.cos(2 * np.pi * 12_000 / rate * np.arange(len(clean)))
        )
        kept = streamed(live, np.stack([clean + treble] * 2, axis=1), rate)[:, 0]
        assert kept @ treble / (treble @ treble) > 0.5


@pytest.mark.parametrize("level", [1e-6, 32768.0])
def test_the_level_makes_no_difference_from_the_first_sample(live, example, cleaned, level):
    assert snr(cleaned, streamed(live, example[1] * np.float32(level)) / level) > 50


@pytest.mark.parametrize("before", ["louder", "quieter", "silence", "dither", "not finite", "absurd"])
def test_speech_is_cleaned_after(live, example, cleaned, before):
    clean, noisy = example
    rng = np.random.default_rng(0)
    lead = {
        "louder": noisy * 30,
        "quieter": noisy / 30,
        "silence": np.r_[noisy, np.zeros(60 * RATE)],
        "dither": rng.normal(scale=2e-5, size=60 * RATE),
        "not finite": np.r_[noisy, [np.nan, np.inf] * HOP],
        "absurd": np.r_[[3e38] * HOP, np.tile(noisy, 8)],
    }[before]
    stream = live.stream(RATE, notify=lambda _: None)
    result = np.r_[stream.push(np.r_[lead, noisy].astype(np.float32)), stream.flush()]
    assert np.isfinite(result).all()
    late = slice(RATE // 4, None)
    assert snr(clean[late], result[len(lead) :][late]) > snr(clean[late], cleaned[late]) - 3
    if before == "silence":
        assert not result[len(noisy) + 2 * HOP : len(lead) - 2 * HOP].any()


def test_a_long_call_does_not_drift(live, example):
    period = example[1][: len(example[1]) // HOP * HOP]
    repeats = live(np.tile(period, 100), RATE).reshape(100, -1)
    assert snr(repeats[20], repeats[-2]) > 50


def test_streams_share_a_model_across_threads_and_never_compile_in_push(live, example, cleaned, caplog):
    streams = [live.stream(RATE) for _ in range(4)]
    with jax.log_compiles(), ThreadPoolExecutor(4) as pool:
        results = [
            streams[0].push(example[1]),
            *pool.map(lambda stream: stream.push(example[1]), streams[1:]),
        ]
    assert not caplog.records
    for result in results:
        np.testing.assert_array_equal(result, cleaned[: len(result)])


@pytest.mark.parametrize("launch", ["first", "second"])
def test_a_pipe_answers_each_hop_without_waiting_for_more(example, cleaned, launch):
    words = [
        sys.executable,
        "-m",
        "enhancer",
        "-",
        "-o",
        "-",
        "--model",
        "speech_live",
        "--raw",
        "f32le",
        "--rate",
        "16k",
    ]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ) as process:
        for index, hop in enumerate(example[1][: 20 * HOP].reshape(20, HOP)):
            process.stdin.write(hop.tobytes())
            process.stdin.flush()
            if index:
                answer = np.frombuffer(process.stdout.read(4 * HOP), np.float32)
                np.testing.assert_allclose(answer, cleaned[(index - 1) * HOP : index * HOP], atol=1e-6)
        assert len(process.communicate()[0]) == 4 * HOP
    assert process.returncode == 0


def test_the_streaming_graph_runs_from_its_metadata_alone(live, example, cleaned, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert export(live.saved, tmp_path / "live.onnx", streaming=True) < 1e-4
    session = onnxruntime.InferenceSession(tmp_path / "live.onnx")
    sizes = session.get_modelmeta().custom_metadata_map
    state, pieces = np.zeros((1, int(sizes["state_size"])), np.float32), []
    for hop in example[1][: 100 * HOP].reshape(-1, 1, int(sizes["hop_samples"])):
        piece, state = session.run(["enhanced", "next_state"], {"noisy": hop, "state": state})
        pieces.append(piece[0])
    result = np.concatenate(pieces)[int(sizes["lag_samples"]) :]
    np.testing.assert_allclose(result, cleaned[: len(result)], atol=1e-4)


def test_whole_recordings_export_as_stablehlo_and_wrong_requests_name_the_right_one(live, tmp_path):
    assert export(live.saved, tmp_path / "live.stablehlo") < 1e-4
    with pytest.raises(enhancer.InputError, match="--streaming"):
        export(live.saved, tmp_path / "whole.onnx")
    with pytest.raises(enhancer.InputError, match="causal model"):
        export(enhancer.load("speech").saved, tmp_path / "speech.onnx", streaming=True)
