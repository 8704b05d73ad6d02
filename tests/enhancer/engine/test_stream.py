import threading
import time
import tracemalloc

import numpy as np
import pytest

from enhancer.engine.chunked import worker_count
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

RATE = 8000


def enhance(model, audio, rate=RATE, block=None, limit_db=None):
    block = block or len(audio)
    stream = model.stream(rate, audio.shape[1], limit_db)
    pieces = [stream.push(audio[start : start + block]) for start in range(0, len(audio), block)]
    return np.concatenate([*pieces, stream.flush()])


def noise(samples, channels=1, seed=0):
    return np.random.default_rng(seed).standard_normal((samples, channels), np.float32)


def echoes(row, reach):
    """A filter that needs exactly `reach` samples on each side."""
    padded = np.pad(row, reach)
    return 0.5 * row + 0.3 * padded[: len(row)] - 0.2 * padded[2 * reach :]


def lopsided(row):
    """Independent of level, as a real model is, but not of sign."""
    return np.where(row > 0, row, 0.3 * row)


@pytest.mark.parametrize("seed", range(60))
def test_chunked_equals_whole_for_any_spec_length_and_block_size(stand_in, seed):
    rng = np.random.default_rng(seed)
    context = int(rng.integers(0, 40))
    chunk = 2 * context + int(rng.integers(1, 200))
    spec = InputSpec("radio", chunk, context, any_length=bool(seed % 3), complex_input=True)
    model, network = stand_in(lambda row: echoes(row, context), spec)
    samples = int(rng.choice([1, chunk - 1, chunk, chunk + 1, *rng.integers(1, 1500, 4)]))
    audio = 7 + noise(max(samples, 1), int(rng.integers(1, 4)), seed)
    audio = audio + 1j * audio[::-1] if seed % 2 else audio

    result = enhance(model, audio, [None, 2.4e9, 0.5][seed % 3], block=int(rng.integers(1, 400)))

    assert result.dtype == audio.dtype
    np.testing.assert_allclose(result, np.stack([echoes(row, context) for row in audio.T], 1), atol=1e-5)
    assert len(set(network.shapes)) <= 2
    if not spec.any_length:
        assert set(network.shapes) == {(1, chunk)}


@pytest.mark.parametrize("seed", range(40))
def test_speech_keeps_length_time_and_level_at_any_rate(stand_in, seed):
    rng = np.random.default_rng(seed)
    rate = int(rng.choice([8000, 11025, 16000, 44100, 192000, rng.integers(8000, 192000)]))
    level = 10.0 ** rng.uniform(-25, 25)
    audio = noise(int(rng.uniform(0.2, 4) * rate), int(rng.integers(1, 5)), seed)
    audio = (audio - audio.mean(0)) * np.float32(level)
    result = enhance(stand_in()[0], audio, rate, block=int(rng.integers(1000, 70000)))
    # Each chunk loses its own small mean.
    np.testing.assert_allclose(result / level, audio / level / 2, atol=0.04)


def test_chunks_start_on_frames(stand_in):
    impulses = np.zeros((5 * RATE + 37, 1), np.float32)
    impulses[::80] = 1
    starts = []
    model, _ = stand_in(lambda row: starts.append(row.argmax()) or row)
    enhance(model, impulses)
    assert len(starts) > 4 and set(starts) == {0}


def test_chunks_that_disagree_are_faded_together(stand_in):
    gains = iter([1.0, 0.0] * 9)
    model, _ = stand_in(lambda row: row * next(gains), InputSpec("radio", 4000, 800))
    envelope = enhance(model, np.ones((20000, 1), np.float32))[:, 0]
    assert np.ptp(envelope) == 1
    assert np.abs(np.diff(envelope)).max() < 0.02


def test_a_short_end_is_judged_with_what_came_before(stand_in):
    seen = []
    model, _ = stand_in(lambda row: seen.append(len(row)) or row, InputSpec("radio", 900, 10))
    enhance(model, noise(901))
    assert sorted(seen) == [300, 900]


def test_one_shape_serves_every_length(stand_in):
    model, network = stand_in(one_shape=True)
    for samples in (2, 999, 9600, 9601, 50_000):
        enhance(model, noise(samples))
    assert set(network.shapes) == {(1, 9600)}


@pytest.mark.skipif(worker_count() < 2, reason="needs two cores")
def test_two_chunks_run_at_once(stand_in):
    meeting = threading.Barrier(2, timeout=60)
    model, network = stand_in(lambda row: row + 0 * meeting.wait(), InputSpec("radio", 100, 0))
    enhance(model, noise(400))
    assert len(network.shapes) == 4


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (192000, 4)])
def test_memory_does_not_grow_with_length(stand_in, rate, channels):
    second = noise(rate, channels)

    def peak_bytes(seconds, delay=0):
        model, _ = stand_in(lambda row: time.sleep(delay) or row / 2)
        tracemalloc.start()
        for _ in model.stream(rate, channels).clean(second for _ in range(seconds)):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    # A slow network lets the read-ahead fill up in the short run too, whatever the threads' timing.
    short = 4 * worker_count() + 4
    assert peak_bytes(5 * short) < 1.5 * peak_bytes(short, delay=0.05)


def test_chunks_shrink_when_there_are_many_fast_channels(stand_in):
    model, _ = stand_in(spec=InputSpec("speech", 11, 0.5, frame_rate=62.5))
    assert model.plan(192000, 2).length > 10 * 192000
    assert model.plan(192000, 32).length < 3 * 192000


def test_a_batch_gives_what_each_clip_gives_alone(stand_in):
    model, network = stand_in(lopsided)
    clips = [noise(samples, 1 + samples % 2, samples) for samples in (2, 700, 2399, 2400, 1500)]
    clips.append(np.zeros((900, 1), np.float32))
    together = model.together([(clip, print) for clip in clips], RATE, size=4, limit_db=20)
    assert network.shapes == [(4, 2400)] * 2
    for clip, result in zip(clips, together, strict=True):
        np.testing.assert_array_equal(result, enhance(model, clip, limit_db=20))


@pytest.mark.parametrize("limit_db", [0, 6, 20])
def test_the_limit_caps_the_attenuation(stand_in, limit_db):
    audio = noise(30_000, 2)
    result = enhance(stand_in(np.zeros_like)[0], audio, limit_db=limit_db)
    np.testing.assert_allclose(result, audio * 10 ** (-limit_db / 20), rtol=1e-6 if limit_db else 0)


def test_a_diverged_model_is_an_error(stand_in):
    with pytest.raises(InputError, match="not finite"):
        enhance(stand_in(lambda row: row * np.nan)[0], noise(100))


@pytest.mark.parametrize("gain", [1, 0.25, -1, -0.1])
def test_a_copied_channel_runs_once_and_keeps_its_gain(stand_in, gain):
    model, network = stand_in(lopsided)
    result = enhance(model, noise(9000) * np.float32([1, gain]))
    assert len(network.shapes) == 1
    np.testing.assert_allclose(result[:, 1], gain * result[:, 0], atol=1e-5)


def test_nearly_opposite_channels_stay_opposite(stand_in):
    audio = noise(9000) * np.float32([1, -1]) + 0.05 * noise(9000, 2, seed=1)
    result = enhance(stand_in(lopsided)[0], audio)
    assert np.corrcoef(result.T)[0, 1] < -0.99


def test_unrelated_channels_do_not_touch(stand_in):
    model, _ = stand_in(lopsided)
    audio = noise(30_000, 3) * np.float32([1, 1e-4, 0])
    result = enhance(model, audio)
    for channel in range(3):
        np.testing.assert_array_equal(result[:, [channel]], enhance(model, audio[:, [channel]]))
    assert not result[:, 2].any()


@pytest.mark.parametrize(("offset", "floor", "dither"), [(0, 0, 0), (0.8, 0, 0), (0.8, 0.8, 0), (0, 0, 1e-4)])
def test_long_silence_is_invisible_to_the_model(stand_in, offset, floor, dither):
    model, _ = stand_in(lambda row: row * np.abs(row).mean(), InputSpec("speech", 12, 1))
    sound = offset + noise(2 * RATE)
    silence = floor + dither * np.sign(noise(3 * RATE))
    result = enhance(model, np.concatenate([silence, sound[:RATE], silence, sound[RATE:]]))
    before, first, between, second = np.split(result, [3 * RATE, 4 * RATE, 7 * RATE])
    np.testing.assert_allclose(np.concatenate([first, second]), enhance(model, sound), atol=1e-6)
    assert not before.any() and not between.any()


def test_quiet_sound_beside_loud_is_not_taken_for_silence(stand_in):
    audio = noise(9000)
    audio[1000:] *= 10 ** (-55 / 20)
    assert np.corrcoef(enhance(stand_in()[0], audio)[1000:, 0], audio[1000:, 0])[0, 1] > 0.999


def test_speech_far_under_a_bang_is_not_taken_for_silence(stand_in, example):
    audio = 1e-4 * example[0][:, None]
    audio[40_000:42_000] = noise(2000)
    result = enhance(stand_in(spec=InputSpec("speech", 12, 1))[0], audio, 16000)
    assert np.corrcoef(result[:40_000, 0], audio[:40_000, 0])[0, 1] > 0.999


@pytest.mark.parametrize("seed", range(30))
def test_any_split_gives_the_same_samples_within_the_latency(stand_in, seed):
    rng = np.random.default_rng(seed)
    model, _ = stand_in(lambda row: lopsided(row) * np.abs(row).mean())
    channels, limit_db = int(rng.integers(1, 4)), [None, 9, 0][seed % 3]
    audio = noise(int(rng.integers(1, 90_000)), channels, seed)
    stream, pieces, held = model.stream(RATE, channels, limit_db), [], 0
    for block in np.split(audio.copy(), np.sort(rng.integers(len(audio), size=rng.integers(200)))):
        pieces.append(stream.push(block))
        held += len(block) - len(pieces[-1])
        assert 0 <= held <= stream.latency
        block[:] = np.nan  # As a sound card fills its buffer again.
    np.testing.assert_array_equal(
        np.concatenate([*pieces, stream.flush()]), model(audio, RATE, limit_db=limit_db)
    )


def test_a_stream_gives_back_the_axes_and_dtype_that_it_gets(stand_in):
    stream = stand_in(lambda row: 4 * row)[0].stream(RATE)
    pcm = np.tile(np.int16([1000, -1000, 20_000, -20_000]), 100)
    assert (first := stream.push(pcm)).shape == (0,) and first.dtype == np.int16
    np.testing.assert_array_equal(stream.flush(), np.clip(4 * pcm.astype(int), -32768, 32767))
    assert len(stream.flush()) == 0
    with pytest.raises(InputError, match="has been flushed"):
        stream.push(pcm)


def test_a_wrong_block_is_refused_and_costs_nothing(stand_in):
    model, audio = stand_in()[0], noise(500, 2)
    stream = model.stream(RATE, channels=2)
    stream.push(audio[:200])
    for wrong in (audio[:, 0], audio.T, audio + 0j, "text"):
        with pytest.raises(InputError):
            stream.push(wrong)
    stream.push(audio[200:])
    np.testing.assert_array_equal(stream.flush(), model(audio, RATE))


@pytest.mark.parametrize("samples", [100, 19_200, 333_333])
def test_an_accelerator_gets_chunks_in_batches_and_the_same_result(stand_in, monkeypatch, samples):
    audio = np.random.default_rng(0).normal(size=(samples, 3)).astype(np.float32)
    expected = stand_in()[0](audio, 16000)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    model, network = stand_in()
    np.testing.assert_array_equal(model(audio, 16000), expected)
    assert set(network.shapes) == {(8, 19_200)} and len(network.shapes) <= 1 + samples // 30_000
