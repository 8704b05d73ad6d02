"""Pulse shapes, as functions of time in symbols."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr

SPAN = 12  # Symbols.
RESOLUTION = 256  # Table entries a symbol.
ROLL_OFF = 0.35


def root_raised_cosine(time: np.ndarray, roll_off: float = ROLL_OFF) -> np.ndarray:
    """Unit energy. Written as three sincs, which have no poles to step around."""
    edges = sum(np.sinc(roll_off * time + side / 4) * np.cos(np.pi * (time + side / 4)) for side in (-1, 1))
    return (1 - roll_off) * np.sinc((1 - roll_off) * time) + roll_off * edges


def interpolating(time: np.ndarray) -> np.ndarray:
    """A windowed sinc that joins the samples of an analogue message."""
    return np.sinc(time) * np.cos(np.pi * time / SPAN) ** 4


def rectangular(time: np.ndarray) -> np.ndarray:
    return ((time >= -0.5) & (time < 0.5)).astype(float)


def ramp(time: np.ndarray) -> np.ndarray:
    """Joins running sums of symbols with straight lines: the phase of continuous-phase FSK."""
    return np.maximum(1 - abs(time), 0)


def gaussian_ramp(time: np.ndarray, bandwidth_time: float) -> np.ndarray:
    """`ramp` through a Gaussian filter whose 3 dB bandwidth is `bandwidth_time` symbol rates."""
    width = np.sqrt(np.log(2)) / (2 * np.pi * bandwidth_time)

    def smooth_hinge(x: np.ndarray) -> np.ndarray:
        return x * ndtr(x / width) + width * np.exp(-0.5 * (x / width) ** 2) / np.sqrt(2 * np.pi)

    return smooth_hinge(time + 1) - 2 * smooth_hinge(time) + smooth_hinge(time - 1)


PULSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "rrc": root_raised_cosine,
    "rrc_0.15": functools.partial(root_raised_cosine, roll_off=0.15),
    "rrc_0.8": functools.partial(root_raised_cosine, roll_off=0.8),
    "rectangular": rectangular,
    "interpolating": interpolating,
    "ramp": ramp,
    "gaussian_0.3": functools.partial(gaussian_ramp, bandwidth_time=0.3),
    "gaussian_0.5": functools.partial(gaussian_ramp, bandwidth_time=0.5),
}


@functools.cache
def pulse_table() -> Float[np.ndarray, "pulse fraction tap"]:
    """The weight of symbol k + tap at the time k + SPAN / 2 - 1 + fraction / RESOLUTION."""
    time = np.arange(RESOLUTION + 1)[:, None] / RESOLUTION + SPAN // 2 - 1 - np.arange(SPAN)
    return np.stack([pulse(time) for pulse in PULSES.values()]).astype(np.float32)
