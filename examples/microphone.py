"""Plays the microphone back with its noise removed, until Enter is pressed. Wear headphones.

pip install sounddevice
python examples/microphone.py [OUTPUT_DEVICE]
"""

import sys

import numpy as np
import sounddevice

import enhancer

RATE = 48_000

stream = enhancer.load("speech_live").stream(RATE)
hop = (stream.latency + 1) // 2
stream.push(np.zeros((hop, 1), np.float32))  # From the second hop on, each gives one back.


def clean(heard: np.ndarray, played: np.ndarray, *_: object) -> None:
    played[:] = stream.push(heard)


output = sys.argv[1] if sys.argv[1:] else None
with sounddevice.Stream(RATE, hop, device=(None, output), channels=1, latency="low", callback=clean):
    input("Press Enter to stop.")
