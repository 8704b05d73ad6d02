"""Symbol alphabets. `ALPHABETS[name][label]` is the point that carries the bits of `label`."""

import numpy as np
from jaxtyping import Complex

LARGEST = 256


def _gray_labelled(points: np.ndarray) -> np.ndarray:
    """Reorders points so that neighbours in the given order differ by one bit."""
    position = np.arange(len(points))
    return points[np.argsort(position ^ (position >> 1))]


def _levels(order: int) -> np.ndarray:
    return _gray_labelled(np.arange(1 - order, order, 2))


def _ring(order: int, turn: float = 0.0) -> np.ndarray:
    return _gray_labelled(np.exp(2j * np.pi * (np.arange(order) + turn) / order))


def _grid(side: int, corner: int = 0) -> np.ndarray:
    """Square QAM, less a `corner` by `corner` block at each corner for a cross (which has no Gray code)."""
    points = (_levels(side)[:, None] + 1j * _levels(side)).ravel()
    return points[np.minimum(abs(points.real), abs(points.imag)) < side - 2 * corner]


def _unit_power(points: np.ndarray) -> Complex[np.ndarray, " order"]:
    return points.astype(complex) / np.sqrt(np.mean(abs(points) ** 2))


_LINEAR = {
    **{f"{order}ask": _levels(order) + order - 1 for order in (2, 4, 8)},
    **{f"{order}psk": _ring(order, 0.5 * (order == 4)) for order in (2, 4, 8, 16)},
    **{f"{side**2}qam": _grid(side) for side in (4, 8, 16)},
    "32qam": _grid(6, corner=1),
    "128qam": _grid(12, corner=2),
    "16apsk": np.concatenate([_ring(4, 0.5), 2.85 * _ring(12, 0.5)]),
    "4pam": _levels(4),
}
# The levels of frequency-shift keying stay odd integers, as the modulation index assumes.
ALPHABETS = {
    **{name: _unit_power(points) for name, points in _LINEAR.items()},
    **{f"{order}fsk": _levels(order).astype(complex) for order in (2, 4, 8)},
}
