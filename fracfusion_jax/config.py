"""The settings of a FracFusion network."""

import dataclasses
import typing
from typing import Literal

from signal_core.errors import InputError
from signal_core.input_spec import has_small_factors
from signal_core.level import LevelRule
from signal_core.stft import Window

Kernel = Literal["paper", "centred"]
OrderChoice = Literal["learned", "per_segment", "per_frame"]
_LONGEST_FRAME = 4096


@dataclasses.dataclass(frozen=True)
class FracFusionConfig:
    """The defaults are the paper's design. It gives no widths or depths, so those are ours.

    Attributes:
      domain: "speech" takes any sample rate. "radio" ignores the rate.
      sample_rate: The network's own, for speech. It models the band up to half of this.
      top_band: Input at a higher rate has a `TopBand` for the rest. Without one, the rest follows the gain
        of the network's top quarter.
      chunk, context: How a long input is cut; see `InputSpec`.
      frame, hop, window: The framing of both views, in samples (at `sample_rate` for speech).
      compression: The exponent on magnitudes at the network's input and output.
      rumble_bins: The lowest bins, which hold no speech and are emptied. Recordings of clean speech often
        have rumble of their own, so a network cannot learn from them to remove it.
      level: What the input is divided by. One click can set the "mean" level, but not the "robust" one.
      phase: "absolute" shows the network real and imaginary parts. "relative" shows it how phases differ
        between frames and between views, which does not depend on where a frame happens to start.
      second_view: "stft" is the paper's ablation with the same view in both branches.
      kernel, initial_order, order_choice, order_bank: See `FractionalTransform`.
      band_sizes, band_counts: From the lowest bin up, `band_counts[i]` bands of `band_sizes[i]` bins.
      widths: Channels at each level of the down and up paths. A level halves the number of bands.
      dilations: One FSCAM at the lowest level for each, with that dilation in time.
      full_band_every, attention_every: FSCAMs to each SA block, and to each one that attends.
      separable, expansion, norm: See `FSCAM`.
      full_band_channels, full_band_width: See `StructureAwareBlock`.
      use_pcf, use_eaf: The paper's ablations of the two fusions.
      use_structure: False is its ablation of FSCAM and the SA block: plain convolutions take their place.
      plain_width: See `PlainBlock`.
    """

    domain: Literal["speech", "radio"] = "speech"
    chunk: float = 3.19
    context: float = 0.3
    frame: int = 510
    hop: int = 160
    window: Window = "hamming"
    compression: float = 0.3
    rumble_bins: int = 0
    level: LevelRule = "mean"
    phase: Literal["absolute", "relative"] = "absolute"
    second_view: Literal["stfrft", "stft"] = "stfrft"
    kernel: Kernel = "paper"
    initial_order: float = 0.5
    order_choice: OrderChoice = "learned"
    order_bank: tuple[float, ...] = (0.976, 0.988, 0.996, 1.004, 1.012, 1.024)
    band_sizes: tuple[int, ...] = (2,)
    band_counts: tuple[int, ...] = (128,)
    widths: tuple[int, ...] = (16, 32, 64)
    dilations: tuple[int, ...] = (1, 2, 4, 8)
    separable: bool = True
    expansion: int = 2
    norm: bool = True
    full_band_channels: int = 8
    full_band_width: int = 192
    full_band_every: int = 1
    attention_every: int = 1
    use_pcf: bool = True
    use_eaf: bool = True
    use_structure: bool = True
    sample_rate: int = 16000
    top_band: bool = False
    plain_width: int = 0

    @property
    def bins(self) -> int:
        return sum(size * count for size, count in zip(self.band_sizes, self.band_counts, strict=True))

    def __post_init__(self) -> None:
        for name, kind in typing.get_type_hints(type(self)).items():
            if typing.get_origin(kind) is Literal and getattr(self, name) not in typing.get_args(kind):
                raise InputError(
                    f"{name} must be one of {typing.get_args(kind)}, not {getattr(self, name)!r}"
                )
        # The transforms are matrices, whose size is the square of the frame.
        if not 1 <= self.hop <= self.frame <= _LONGEST_FRAME:
            raise InputError(
                f"hop and frame must be in order from 1 to {_LONGEST_FRAME}, not {self.hop} and {self.frame}"
            )
        if not self.sample_rate >= self.hop:
            raise InputError(f"sample_rate must be at least the hop, not {self.sample_rate}")
        if self.top_band and not has_small_factors(self.hop):
            raise InputError(f"with top_band, the hop must have no prime factor above 11; {self.hop} has")
        if not self.compression > 0 or not all(0 < dilation <= _LONGEST_FRAME for dilation in self.dilations):
            raise InputError(f"compression must be positive, and each dilation from 1 to {_LONGEST_FRAME}")
        if not self.frame // 2 <= self.bins <= self.frame // 2 + 1:
            raise InputError(f"the bands hold {self.bins} bins, but a frame has {self.frame // 2 + 1}")
        if sum(self.band_counts) % 2 ** (len(self.widths) - 1):
            raise InputError(f"{sum(self.band_counts)} bands cannot be halved {len(self.widths) - 1} times")
