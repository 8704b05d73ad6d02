"""The low band of a waveform at a lower rate, and the way back, each as one small matrix product."""

import dataclasses

import numpy as np
from jaxtyping import Array, Float

from signal_core.stft import Count, Framing, overlap_add, to_frames

# The filter reaches this many low-rate samples each way.
# For 16 kHz it passes 7.25 kHz and stops 8.15 kHz by 60 dB.
_REACH = 32
_CUTOFF = 0.9625
_KAISER_BETA = 5.65


@dataclasses.dataclass(frozen=True)
class LowBand:
    """Turns every `hop` samples into `low_hop`, with no delay. `low_hop` is even."""

    hop: int
    low_hop: int

    def length(self, samples: Count) -> Count:
        """Of the low band: whole hops."""
        return (samples + self.hop - 1) // self.hop * self.low_hop

    def lower(self, waveform: Float[Array, "batch samples"]) -> Float[Array, "batch low"]:
        blocks = to_frames(waveform, self._blocks()) @ self._matrix()
        half = self.low_hop // 2
        return blocks.reshape(waveform.shape[0], blocks.shape[1] * self.low_hop)[:, half:-half]

    def restore(self, low: Float[Array, "batch low"], samples: int) -> Float[Array, "batch samples"]:
        blocks = to_frames(low, Framing(self.low_hop, self.low_hop, 0))
        return overlap_add(blocks @ (self._matrix().T * (self.hop / self.low_hop)), self._blocks(), samples)

    def _blocks(self) -> Framing:
        return Framing(2 * -(-self.hop * (self.low_hop + 2 * _REACH) // (2 * self.low_hop)), self.hop, 0)

    def _matrix(self) -> Float[np.ndarray, "block low_hop"]:
        """A Kaiser-windowed sinc from each sample of a block to each low-rate sample in its middle."""
        size, ratio = self._blocks().frame, self.low_hop / self.hop
        distance = (np.arange(size)[:, None] - size // 2) * ratio - (
            np.arange(self.low_hop) - self.low_hop // 2
        )
        inside = np.abs(distance) < _REACH
        taper = np.i0(_KAISER_BETA * np.sqrt(1 - (distance[inside] / _REACH) ** 2)) / np.i0(_KAISER_BETA)
        matrix = np.zeros(distance.shape, np.float32)
        matrix[inside] = ratio * _CUTOFF * np.sinc(_CUTOFF * distance[inside]) * taper
        return matrix
