"""One thing that was found, and how the pieces of it in neighbouring blocks join."""

import math
from typing import Literal, NamedTuple

# Pulses that are this close, in samples, are one packet. A line that breaks for less is one line.
_PACKET_GAP, _LINE_GAP = 8192, 2048
_SAME_FREQUENCY = 1 / 256


class Finding(NamedTuple):
    """Times are in samples, and frequencies in cycles a sample. A burst's are its band's edges."""

    kind: Literal["burst", "tone", "chirp"]
    start: int
    stop: int
    first_frequency: float
    last_frequency: float
    channel: int = 0

    @property
    def band(self) -> list[float]:
        return sorted((self.first_frequency, self.last_frequency))

    @property
    def rate(self) -> float:
        """Of a chirp, in cycles a sample per sample."""
        return (self.last_frequency - self.first_frequency) / (self.stop - self.start)

    @property
    def order(self) -> float:
        """That of the fractional Fourier transform, of a chirp's own samples, in which it is one peak."""
        return 1 + 2 / math.pi * math.atan(self.last_frequency - self.first_frequency)

    def over(self, later: "Finding") -> bool:
        """Whether nothing that starts with `later`, or after it, can continue this."""
        return later.start - self.stop > _PACKET_GAP

    def joined(self, later: "Finding") -> "Finding | None":
        """Both as one, if `later` continues this."""
        if self.channel != later.channel or self.over(later):
            return None
        both = self._replace(stop=max(self.stop, later.stop))
        gap, (low, high), (later_low, later_high) = later.start - self.stop, self.band, later.band
        if self.kind == later.kind == "burst":
            overlap = low <= later_high and later_low <= high
            edges = {"first_frequency": min(low, later_low), "last_frequency": max(high, later_high)}
            return both._replace(**edges) if overlap else None  # type: ignore[arg-type]
        if abs(gap) > _LINE_GAP:
            return None
        if "burst" in (self.kind, later.kind):
            return self._with_stub(later)
        expected = self.last_frequency + gap * self.rate
        bend = (self.rate - later.rate) * min(self.stop - self.start, later.stop - later.start)
        if self.kind != later.kind or max(abs(later.first_frequency - expected), abs(bend)) > _SAME_FREQUENCY:
            return None
        return both._replace(last_frequency=later.last_frequency) if self.kind == "chirp" else both

    def _with_stub(self, later: "Finding") -> "Finding | None":
        """The end of a line that reaches only a little way into a block looks like a narrow burst there."""
        line, stub = (later, self) if self.kind == "burst" else (self, later)
        first, last = (
            line.first_frequency + line.rate * (time - line.start) for time in (self.start, later.stop)
        )
        reach = abs(line.rate) * (stub.stop - stub.start) + 6 * _SAME_FREQUENCY
        end, (low, high) = first if stub is self else last, stub.band
        if not (low <= end <= high and high - low < reach):
            return None
        return line._replace(start=self.start, stop=later.stop, first_frequency=first, last_frequency=last)
