"""What a model takes. The chunker and the exporter read this and nothing else."""

import dataclasses
import itertools
from typing import Literal


def has_small_factors(length: int) -> bool:
    """Whether an FFT of this length is fast."""
    return (2 * 3 * 5 * 7 * 11) ** 14 % length == 0


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """A model's declaration of its input.

    Attributes:
      domain: A speech model runs on the input's own samples at any audio rate and measures `chunk`
        and `context` in seconds. A radio model ignores the rate and measures them in samples.
      chunk: The length to process at once, context included.
      context: How much of each end of a chunk is spoilt by the cut, and so overlaps its neighbour.
      frame_rate: Frames a second, for a speech model that works in frames. Chunks that start on a
        frame see the same frames as the whole recording would.
      any_length: False if the result depends on the padded length, so that a chunk must be exactly
        `chunk` long.
      complex_input: Whether complex (IQ) waveforms are accepted as well as real ones.
      onnx_obstacle: Why ONNX cannot express the model, if it cannot.
      core_rate: The model is a `StagedModel`, whose core is the same at every rate from this one up.
      causal: The model is a `CausalModel`. It is never cut, and `chunk` is what it is given at once
        when there is no hurry.
      round_hops: The model takes FFTs at the input's own rate, so its hop has only small factors.
    """

    domain: Literal["speech", "radio"]
    chunk: float
    context: float
    frame_rate: float | None = None
    any_length: bool = True
    complex_input: bool = False
    onnx_obstacle: str | None = None
    core_rate: int | None = None
    causal: bool = False
    round_hops: bool = False

    def hop(self, sample_rate: float) -> int:
        """Samples from one frame to the next. `round_hops` moves that by under 3%."""
        exact = round(sample_rate / (self.frame_rate or sample_rate))
        if not self.round_hops:
            return exact
        nearest_first = (exact + side * away for away in itertools.count() for side in (-1, 1))
        return next(hop for hop in nearest_first if hop > 0 and has_small_factors(hop))

    def samples(self, extent: float, sample_rate: float) -> int:
        """`extent`, in the unit of `chunk`, as a number of samples that is a whole number of frames."""
        if self.domain == "radio":
            return round(extent)
        if self.frame_rate is None:
            return round(extent * sample_rate)
        return round(extent * self.frame_rate) * self.hop(sample_rate)
