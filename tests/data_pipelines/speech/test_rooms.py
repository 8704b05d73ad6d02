import jax
import numpy as np
import pytest
from scipy import signal

from data_pipelines.corpora.cache import cached_clips
from data_pipelines.speech.randomness import Uniforms
from data_pipelines.speech.recipe import Recipe
from data_pipelines.speech.rooms import heard_and_wanted, measured_tails, reverberate, room_response

RATE = 16000


@pytest.fixture(scope="module")
def responses():
    def response(row, key):
        return room_response(Recipe(), Uniforms(row), key, np.zeros(12_000, np.int16), RATE)

    uniforms = np.random.default_rng(0).random((150, 3), np.float32)
    return np.asarray(jax.jit(jax.vmap(response))(uniforms, jax.random.split(jax.random.key(0), 150)))


def decay_seconds(tail, kind, hertz):
    """Schroeder's backward integral, from -5 to -20 dB, extended to 60 dB."""
    band = signal.sosfilt(signal.butter(6, hertz, kind, fs=RATE, output="sos"), tail)
    left_db = 10 * np.log10(np.cumsum(band[::-1] ** 2)[::-1] / np.sum(band**2) + 1e-30)
    return 4 * np.sum((left_db < -5) & (left_db > -20)) / RATE


@pytest.mark.parametrize("samples", [1000, 20_001])
def test_reverberation_is_a_linear_convolution(responses, samples):
    sound = np.random.default_rng(1).standard_normal(samples, np.float32)
    expected = signal.fftconvolve(sound, responses[0])[:samples]
    np.testing.assert_allclose(jax.jit(reverberate)(sound, responses[0]), expected, atol=1e-4)


def test_a_measured_room_keeps_its_echoes_and_loses_its_delay():
    measured = np.zeros(3000)
    measured[[500, 510, 1300]] = 1, 0.5, -0.2
    (tail,) = measured_tails(cached_clips("a room", 0, lambda: [("room", measured)]), RATE)
    response = room_response(Recipe(), Uniforms(np.full(3, 0.5)), jax.random.key(0), tail, RATE)
    assert np.flatnonzero(response).tolist() == [0, 800]
    assert np.linalg.norm(response) == pytest.approx(1)


def test_rooms_have_the_stated_levels_and_decay_times(responses):
    rooms = responses[:, 1:] / responses[:, :1]
    levels = 10 * np.log10(np.sum(rooms**2, 1))
    np.testing.assert_allclose([levels.min(), levels.max()], Recipe.room_tail_db, atol=1)
    bass, treble = (
        np.array([decay_seconds(room, *band) for room in rooms]) for band in (("low", 1000), ("high", 7000))
    )
    np.testing.assert_allclose([bass.min(), bass.max()], Recipe.room_decay_seconds, rtol=0.25)
    assert np.median(treble / bass) == pytest.approx(0.5, abs=0.1)


def test_a_dried_target_loses_the_tail_and_keeps_the_loudness(responses):
    click = np.eye(1, RATE, 100, dtype=np.float32)[0]
    for response in responses[:8]:
        heard, wanted = map(np.asarray, heard_and_wanted(click, response, 0.06, RATE))
        assert np.sum(wanted**2) == pytest.approx(np.sum(heard**2), rel=1e-3)
        assert np.abs(wanted).argmax() == 100 and np.abs(wanted[100 + 960 :]).max() < 1e-5
        np.testing.assert_array_equal(*heard_and_wanted(click, response, 0.0, RATE))
