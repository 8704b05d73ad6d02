"""An ideal receiver: it is told the carrier, its phase and the symbol clock, and finds the data."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Inexact, Int

from data_pipelines.radio.alphabets import ALPHABETS
from data_pipelines.radio.emitter import OFDM_BLOCK, OFDM_CARRIERS, OFDM_PREFIX, TICKS, Emitter, labels
from data_pipelines.radio.pulses import PULSES, SPAN


class Reception(NamedTuple):
    sent: Int[np.ndarray, " symbols"]
    decided: Int[np.ndarray, " symbols"]
    points: Complex[np.ndarray, " symbols"]  # What the decisions were made on.
    alphabet: Complex[np.ndarray, " order"]

    @property
    def bits(self) -> int:
        return len(self.sent) * (len(self.alphabet).bit_length() - 1)

    @property
    def bit_errors(self) -> int:
        return int(np.bitwise_count(self.sent ^ self.decided).sum())

    @property
    def evm(self) -> float:
        """The RMS error vector over the RMS symbol."""
        ideal = self.alphabet[self.sent]
        return float(np.linalg.norm(self.points - ideal) / np.linalg.norm(ideal))


def receive(waveform: Inexact[np.ndarray, " samples"], emitter: Emitter) -> Reception:
    """Matched-filters a linear modulation or OFDM, whose symbols last a whole number of samples.

    The gain is fitted against the symbols that were sent, so shrinking them costs a denoiser nothing.
    """
    length = round(emitter.symbol_length)
    time = np.arange(len(waveform))
    baseband = waveform * np.exp(-2j * np.pi * (emitter.frequency * time + emitter.phase))
    # Symbol k's pulse starts at sample (k + 1 - SPAN) * length - offset. Only whole pulses are used.
    offset = round(emitter.clock_offset * length * TICKS) / TICKS
    first = SPAN - 1 + int(np.ceil(offset / length))
    start = (first + 1 - SPAN) * length - offset
    pulse = PULSES[emitter.pulse]((np.arange(SPAN * length) + np.ceil(start) - start) / length - SPAN / 2)
    windows = np.lib.stride_tricks.sliding_window_view(baseband[int(np.ceil(start)) :], len(pulse))[::length]
    points = np.einsum("st,t", windows, pulse)

    alphabet = ALPHABETS[emitter.alphabet]
    sent = np.asarray(labels(emitter.key, len(alphabet), first + len(points)))[first:]
    if emitter.message == "ofdm":
        skip = -first % OFDM_BLOCK
        whole = slice(skip, skip + (len(points) - skip) // OFDM_BLOCK * OFDM_BLOCK)
        points = np.fft.fft(points[whole].reshape(-1, OFDM_BLOCK)[:, OFDM_PREFIX:])[:, OFDM_CARRIERS].ravel()
        sent = sent[whole].reshape(-1, OFDM_BLOCK)[:, : len(OFDM_CARRIERS)].ravel()

    gain = np.vdot(alphabet[sent], points).real / np.sum(np.abs(alphabet[sent]) ** 2)
    points = points / (gain or 1)
    return Reception(sent, np.argmin(np.abs(points[:, None] - alphabet), axis=1), points, alphabet)
