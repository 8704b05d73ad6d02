import jax
import numpy as np
import pytest
from scipy import signal

from data_pipelines.dice import Dice
from data_pipelines.rooms import DECAY_SECONDS, ROOM_SHARE, TAIL_DB, reverberate, room_tail

RATE = 16000


@pytest.fixture(scope="module")
def tails():
    dice = np.random.default_rng(0).random((300, 4), np.float32)
    keys = jax.random.split(jax.random.key(0), len(dice))
    return np.asarray(jax.jit(jax.vmap(lambda row, key: room_tail(Dice(row), key, RATE)))(dice, keys))


def decay_seconds(tail, kind, hertz):
    """Schroeder's backward integral, from -5 to -20 dB, extended to 60 dB."""
    band = signal.sosfilt(signal.butter(6, hertz, kind, fs=RATE, output="sos"), tail)
    left_db = 10 * np.log10(np.cumsum(band[::-1] ** 2)[::-1] / np.sum(band**2) + 1e-30)
    return 4 * np.sum((left_db < -5) & (left_db > -20)) / RATE


@pytest.mark.parametrize("samples", [1000, 20_001])
def test_reverberation_is_the_sound_plus_a_linear_convolution(tails, samples):
    sound = np.random.default_rng(1).standard_normal((8, samples), np.float32)
    expected = sound + signal.fftconvolve(sound, tails[:8], axes=1)[:, :samples]
    assert tails[:8].any()
    np.testing.assert_allclose(jax.jit(reverberate)(sound, tails[:8]), expected, atol=1e-4)


def test_rooms_have_the_stated_share_levels_and_decay_times(tails):
    rooms = tails[tails.any(1)]
    assert len(rooms) / len(tails) == pytest.approx(ROOM_SHARE, abs=0.08)
    levels = 10 * np.log10(np.sum(rooms**2, 1))
    np.testing.assert_allclose([levels.min(), levels.max()], TAIL_DB, atol=1)
    bass, treble = (
        np.array([decay_seconds(room, *band) for room in rooms]) for band in (("low", 1000), ("high", 7000))
    )
    np.testing.assert_allclose([bass.min(), bass.max()], DECAY_SECONDS, rtol=0.25)
    assert np.median(treble / bass) == pytest.approx(0.5, abs=0.1)
