"""Makes noisy.wav and reference.wav: a synthetic voice, and generated noise at 5 dB SNR.

pip install piper-tts huggingface_hub soundfile soxr
python examples/make_example.py
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

TEXT = "The fan in this room never stops, but you should still catch every word I say."
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RATE = 16_000
SNR_DB = 5


def speak() -> np.ndarray:
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json")))
    speech = np.concatenate([sentence.audio_float_array for sentence in voice.synthesize(TEXT)])
    return np.pad(soxr.resample(speech, voice.config.sample_rate, RATE), RATE // 2)


def fan(samples: int) -> np.ndarray:
    """Pink noise over the hum of a motor."""
    frequencies = np.fft.rfftfreq(samples, 1 / RATE)
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(samples))
    pink = np.fft.irfft(white / np.sqrt(np.maximum(frequencies, 60)), samples)
    hum = sum(np.sin(2 * np.pi * 100 * k * np.arange(samples) / RATE + k) / k for k in range(1, 6))
    return pink / pink.std() + 0.4 * hum


if __name__ == "__main__":
    speech = speak()
    noise = fan(len(speech))
    noisy = speech + noise * speech.std() / noise.std() * 10 ** (-SNR_DB / 20)
    gain = 0.6 / np.abs(noisy).max()
    for name, audio in {"noisy.wav": noisy, "reference.wav": speech}.items():
        soundfile.write(Path(__file__).with_name(name), gain * audio, RATE, "PCM_16")
