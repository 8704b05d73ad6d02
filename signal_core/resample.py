"""Sample-rate conversion."""

import numpy as np
import soxr
from jaxtyping import Float


def resample(
    audio: Float[np.ndarray, "samples *channels"], from_rate: float, to_rate: float
) -> Float[np.ndarray, "resampled *channels"]:
    """`audio` at `to_rate`, with no delay. Equal rates return `audio` itself."""
    if from_rate == to_rate:
        return audio
    return soxr.resample(audio, from_rate, to_rate, quality="HQ")
