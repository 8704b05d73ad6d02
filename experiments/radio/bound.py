"""The Cramér-Rao bound for the carriers of the paper's two Radio datasets."""

import numpy as np
from jaxtyping import Float
from scipy import signal

from data_pipelines.radio.noise import power_spectrum
from data_pipelines.radio.scene import Scene
from experiments.radio.classical import Waveform


def at_the_bound(scene: Scene, noisy: Waveform, clean: Waveform) -> Waveform:
    """What an unbiased estimator that attains the bound would return, given this very noise.

    That is the truth plus the part of the noise that could pass for a change of amplitude, phase, frequency
    or sweep rate. Noise counts as Gaussian, with its spectrum known. A triangle or square counts as its
    fundamental: with its shape known it has the same three unknowns, and a square's edges have no derivative.
    """
    (emitter,) = scene.emitters
    time = np.arange(len(clean))
    phase = 2 * np.pi * (emitter.phase + emitter.frequency * time + emitter.rate / 2 * time**2)
    place = time / len(time) - 0.5
    changes = np.stack([np.cos(phase), *(np.sin(phase) * place**n for n in range(3 if emitter.rate else 2))])
    weighted = np.fft.irfft(np.fft.rfft(changes) / _spectrum(scene, noisy - clean), len(time))
    return clean + np.linalg.solve(weighted @ changes.T, weighted @ (noisy - clean)) @ changes


def _spectrum(scene: Scene, noise: Waveform) -> Float[np.ndarray, " bins"]:
    frequency = np.fft.rfftfreq(len(noise))
    if scene.noise.recorded:
        return np.interp(frequency, *signal.welch(noise))
    return np.asarray(power_spectrum(scene.noise._asdict(), frequency))
