import librosa
import numpy as np
import pytest
from scipy import signal

from data_pipelines.speech import voices
from data_pipelines.speech.vocoder import FRAME_RATE, analyse, synthesise

RATE = 16000
FORMANTS = (700, 1900)


def vowel(rate=RATE):
    buzz = (np.arange(2 * rate) % (rate // 125) == 0).astype(float)
    return sum(signal.lfilter(*signal.iirpeak(hertz, 8, rate), buzz) for hertz in FORMANTS)


@pytest.mark.parametrize("pitch", [110, 440, 1500])
def test_the_vocoder_sings_at_the_pitch_asked_for(pitch):
    envelope_db = analyse(vowel(), RATE).envelope_db
    steady = np.ones(2 * FRAME_RATE)
    sound = synthesise(np.random.default_rng(0), envelope_db, pitch * steady, 0.01 * steady, RATE)
    found = librosa.yin(sound, fmin=80, fmax=2000, sr=RATE)
    assert len(sound) == 2 * RATE and np.median(found) == pytest.approx(pitch, rel=0.02)


def test_breath_alone_has_the_formants_and_no_pitch():
    steady = np.ones(2 * FRAME_RATE)
    sound = synthesise(
        np.random.default_rng(0), analyse(vowel(), RATE).envelope_db, 100 * steady, steady, RATE
    )
    hertz, power = signal.welch(sound, RATE)
    for formant in FORMANTS:
        near = np.abs(hertz - formant) < 500
        assert hertz[near][power[near].argmax()] == pytest.approx(formant, abs=70)
    assert signal.correlate(sound, sound)[len(sound) + 80 :].max() < 0.15 * sound @ sound


@pytest.mark.parametrize("style", dict.fromkeys(voices.STYLES))
def test_every_style_makes_sound_from_anything(style):
    for seed, rate in enumerate([8000, 16000, 44100]):
        rng = np.random.default_rng(seed)
        for source in (vowel(rate), np.zeros(rate), 3e4 * rng.standard_normal(rate)):
            sound = style(rng, analyse(source, rate), rate)
            assert np.isfinite(sound).all() and sound.any()
            assert len(sound) / rate == pytest.approx(voices.CLIP_SECONDS, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_chuckle_comes_in_bursts_at_a_laughs_pace(seed):
    sound = voices.chuckle(np.random.default_rng(seed), analyse(vowel(), RATE), RATE)
    level = sound.reshape(-1, RATE // 100).std(axis=1)
    peaks, _ = signal.find_peaks(level, prominence=0.2 * level.max(), distance=8)
    assert 2.5 < 100 / np.median(np.diff(peaks)) < 9
