"""Segmental SNR, LLR, WSS and the composite ratings built on them (Hu and Loizou 2008)."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from signal_core.metrics.checks import SPEECH_RATE, Signal, Unscorable, speech_pair
from signal_core.metrics.perceptual import pesq

Frames = Float[np.ndarray, "2 frames frame"]  # The reference's, then the estimate's.
PerFrame = Float[np.ndarray, " scored_frames"]

_FRAME = 480
_HOP = _FRAME // 4
_WINDOW = np.hanning(_FRAME + 2)[1:-1]
_BLOCK_FRAMES = 256  # Stays in the cache, and bounds the memory for a long clip.
_LPC_ORDER = 16
_FFT_SIZE = 1024
# fmt: off
_BAND_CENTRES_HZ = (
    50, 120, 190, 260, 330, 400, 470, 540, 617.372, 703.378, 798.717, 904.128, 1020.38, 1148.30, 1288.72,
    1442.54, 1610.70, 1794.16, 1993.93, 2211.08, 2446.71, 2701.97, 2978.04, 3276.17, 3597.63,
)
_BAND_WIDTHS_HZ = (
    70, 70, 70, 70, 70, 70, 70, 77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423, 153.823,
    168.154, 183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136,
)
# fmt: on


class Composite(NamedTuple):
    """Predicted ratings from 1 to 5 (signal, background, overall), and the segmental SNR in dB."""

    csig: float
    cbak: float
    covl: float
    ssnr: float


def composite(
    clean: Signal, estimate: Signal, rate: int = SPEECH_RATE, pesq_score: float | None = None
) -> Composite:
    """The composite measures. Pass `pesq_score` if it is known: it is most of the cost."""
    quality = pesq(clean, estimate, rate) if pesq_score is None else pesq_score
    snrs, ratios, slopes = _per_frame(clean, estimate, rate, _frame_snr, _frame_llr, _frame_wss)
    segmental, likelihood, slope = float(snrs.mean()), _trimmed_mean(ratios), _trimmed_mean(slopes)
    ratings = (
        3.093 - 1.029 * likelihood + 0.603 * quality - 0.009 * slope,
        1.634 + 0.478 * quality - 0.007 * slope + 0.063 * segmental,
        1.594 + 0.805 * quality - 0.512 * likelihood - 0.007 * slope,
    )
    csig, cbak, covl = np.clip(ratings, 1, 5).tolist()
    return Composite(csig, cbak, covl, segmental)


def ssnr(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE) -> float:
    """Segmental SNR in dB."""
    return float(_per_frame(clean, estimate, rate, _frame_snr)[0].mean())


def llr(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE) -> float:
    """Log-likelihood ratio of the two signals' linear predictors."""
    return _trimmed_mean(_per_frame(clean, estimate, rate, _frame_llr)[0])


def wss(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE) -> float:
    """Klatt's weighted spectral slope distance."""
    return _trimmed_mean(_per_frame(clean, estimate, rate, _frame_wss)[0])


def _per_frame(
    clean: Signal, estimate: Signal, rate: int, *measures: Callable[[Frames], PerFrame]
) -> list[np.ndarray]:
    pair = np.stack(speech_pair(clean, estimate, rate))
    count = (pair.shape[1] - _FRAME) // _HOP
    if count < 1:
        raise Unscorable(f"shorter than {1000 * (_FRAME + _HOP) / SPEECH_RATE} ms")
    frames = sliding_window_view(pair, _FRAME, axis=1)[:, : count * _HOP : _HOP]
    blocks = (frames[:, start : start + _BLOCK_FRAMES] * _WINDOW for start in range(0, count, _BLOCK_FRAMES))
    results = [[measure(block) for measure in measures] for block in blocks]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _trimmed_mean(distances: PerFrame) -> float:
    """The mean of the lowest 95%. Halves round up, as in the authors' MATLAB."""
    if distances.size == 0:
        raise Unscorable("the reference is silent")
    return float(np.sort(distances)[: int(0.95 * len(distances) + 0.5)].mean())


def _frame_snr(frames: Frames) -> PerFrame:
    error = frames[0] - frames[1]
    tiny = np.finfo(float).eps
    ratio = np.vecdot(frames[0], frames[0]) / (np.vecdot(error, error) + tiny)
    return np.clip(10 * np.log10(ratio + tiny), -10, 35)


def _frame_llr(frames: Frames) -> PerFrame:
    lags = np.arange(_LPC_ORDER + 1)
    correlation = np.stack([np.vecdot(frames[..., : _FRAME - lag], frames[..., lag:]) for lag in lags], -1)
    # A digitally silent reference frame gives 0 / 0, and is left out.
    correlation = correlation[:, correlation[0, :, 0] > 1e-20]
    predictors = _levinson(correlation)
    reference_matrix = correlation[0][:, np.abs(lags[:, None] - lags)]
    residuals = np.vecdot(predictors, (reference_matrix @ predictors[..., None])[..., 0])
    return np.log(residuals[1] / residuals[0])


def _levinson(correlation: Float[np.ndarray, "*frames lags"]) -> Float[np.ndarray, "*frames lags"]:
    """Prediction-error filters [1, a_1, ...]. A silent frame gets the flat one."""
    filters = np.zeros_like(correlation)
    filters[..., 0] = 1
    # The slight excess keeps the recursion stable on a pure tone or a constant.
    error = correlation[..., 0] * (1 + 1e-12) + 1e-300
    for order in range(1, correlation.shape[-1]):
        reflection = -np.vecdot(filters[..., :order], correlation[..., order:0:-1]) / error
        filters[..., : order + 1] += reflection[..., None] * filters[..., order::-1]
        error = error * (1 - reflection**2)
    return filters


@functools.cache
def _critical_bands() -> Float[np.ndarray, "bins bands"]:
    centres, widths = np.array(_BAND_CENTRES_HZ), np.array(_BAND_WIDTHS_HZ)
    bins_per_hz = _FFT_SIZE / SPEECH_RATE
    distance = (np.arange(_FFT_SIZE // 2)[:, None] - np.floor(centres * bins_per_hz)) / (widths * bins_per_hz)
    weights = 70 / widths * np.exp(-11 * distance**2)
    weights[weights < np.exp(-30 / 4.606)] = 0
    return weights[: np.flatnonzero(weights.any(axis=1))[-1] + 1]


def _frame_wss(frames: Frames) -> PerFrame:
    bands = _critical_bands()
    spectra = np.fft.rfft(frames, _FFT_SIZE)[..., : len(bands)]
    energy = 10 * np.log10(np.maximum((spectra.real**2 + spectra.imag**2) @ bands, 1e-10))
    slope = np.diff(energy)
    below_highest = energy.max(axis=-1, keepdims=True) - energy[..., :-1]
    below_nearby = _nearby_peak(energy) - energy[..., :-1]
    weight = (20 / (20 + below_highest) / (1 + below_nearby)).mean(axis=0)
    return np.vecdot(weight, (slope[0] - slope[1]) ** 2) / weight.sum(axis=-1)


def _nearby_peak(energy: Float[np.ndarray, "*frames bands"]) -> Float[np.ndarray, "*frames bands-1"]:
    """The level reached by walking uphill. Rightward it stops a band short, as the authors' code does."""
    rising = np.diff(energy) > 0
    index = np.arange(rising.shape[-1])
    next_fall = np.minimum.accumulate(np.where(rising, len(index), index)[..., ::-1], axis=-1)[..., ::-1]
    last_rise = np.maximum.accumulate(np.where(rising, index, -1), axis=-1)
    return np.take_along_axis(energy, np.where(rising, next_fall - 1, last_rise + 1), axis=-1)
