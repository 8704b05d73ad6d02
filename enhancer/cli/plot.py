"""Spectrograms before and after, gathered from streams of any length in fixed memory."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signal_core.atomic import atomic_path
from signal_core.audio_io.recording import Block
from signal_core.errors import InputError
from signal_core.spectrogram import spectrogram, to_decibels
from signal_core.survey.finding import Finding

_MAX_COLUMNS = 2048
_FRAMES_AT_ONCE = 64
_RANGE_DB = 80
_MARKS = {"burst": "cyan", "tone": "lime", "chirp": "white"}


class Spectrogram:
    """Power averaged over the channels. When the picture is full, neighbouring columns merge."""

    def __init__(self, frame: int) -> None:
        self.frame, self.hop = frame, frame // 2
        self.samples = 0
        self.two_sided = False
        self._sums = np.zeros((_MAX_COLUMNS, frame))
        self._counts = np.zeros(_MAX_COLUMNS)
        self._frames = 0
        self._frames_per_column = 1

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Passes `blocks` on unchanged."""
        rest = None
        for block in blocks:
            self.samples += len(block)
            self.two_sided = np.iscomplexobj(block)
            rest = self._take(block if rest is None else np.concatenate([rest, block]))
            yield block
        if rest is not None:
            self._take(np.pad(rest, ((0, self.frame - len(rest)), (0, 0))))

    def _take(self, audio: Block) -> Block:
        """Adds the whole frames of `audio`, and returns what the next frame starts with."""
        while len(audio) >= self.frame:
            frames = spectrogram(audio[: (_FRAMES_AT_ONCE + 1) * self.hop].T, self.frame, self.hop).mean(
                axis=0
            )
            for power in frames:
                self._add(power)
            audio = audio[len(frames) * self.hop :]
        return audio

    def _add(self, power: Float[np.ndarray, " freq"]) -> None:
        if self._frames == _MAX_COLUMNS * self._frames_per_column:
            self._frames_per_column *= 2
            for totals in (self._sums, self._counts):
                totals[: _MAX_COLUMNS // 2] = totals[::2] + totals[1::2]
                totals[_MAX_COLUMNS // 2 :] = 0
        column = self._frames // self._frames_per_column
        self._sums[column, : len(power)] += power
        self._counts[column] += 1
        self._frames += 1

    def decibels(self) -> Float[np.ndarray, "freq time"]:
        """From the lowest frequency up: zero for real samples, minus half the rate for complex ones."""
        used = self._counts > 0
        power = (self._sums[used] / self._counts[used, None]).T
        return to_decibels(power if self.two_sided else power[: self.frame // 2 + 1])


def _mark(axis: Axes, findings: Sequence[Finding], time_unit: float, frequency_unit: float) -> None:
    """Outlines each finding, a little outside it."""
    for kind, colour in _MARKS.items():
        corners: list[tuple[float, float]] = []
        for each in (finding for finding in findings if finding.kind == kind):
            first, last = each.first_frequency, each.last_frequency
            below, above = ((first, first), (last, last)) if kind == "burst" else ((first, last),) * 2
            times = (each.start, each.stop, each.stop, each.start, each.start, np.nan)
            edges = np.array([*below, *above[::-1], below[0], np.nan]) + 0.008 * np.array(
                [-1, -1, 1, 1, -1, 0]
            )
            corners += zip(times, edges, strict=True)
        if corners:
            points = np.array(corners) * (time_unit, frequency_unit)
            axis.plot(*points.T, color=colour, linewidth=0.8, label=kind, scalex=False, scaley=False)
    if findings:
        axis.legend(loc="upper right", ncols=3, facecolor="black", labelcolor="white")


class Comparison:
    """Two spectrograms on one colour scale."""

    def __init__(self, audible: bool, sample_rate: float | None) -> None:
        self._rate = sample_rate
        frame = min(1 << round(np.log2(0.032 * sample_rate)), 2048) if audible and sample_rate else 512
        self.before, self.after = Spectrogram(frame), Spectrogram(frame)

    def save(self, path: Path, title: str, findings: Sequence[Finding], private_as: Path | None) -> None:
        rate = self._rate or 1
        time_unit, frequency_unit = ("s", "kHz") if self._rate else ("samples", "cycles per sample")
        top = rate / 2000 if self._rate else 0.5
        extent = (0, self.before.samples / rate, -top if self.before.two_sided else 0, top)
        pictures = {"Before": self.before.decibels(), "After": self.after.decibels()}
        loudest = max(pictures["Before"].max(), -200)

        figure = Figure(figsize=(11, 6.5), layout="constrained")
        axes = figure.subplots(2, sharex=True, sharey=True)
        for axis, (name, picture) in zip(axes, pictures.items(), strict=True):
            image = axis.imshow(picture, "magma", aspect="auto", origin="lower", extent=extent)
            image.set_clim(loudest - _RANGE_DB, loudest)
            axis.set(title=name, ylabel=f"Frequency ({frequency_unit})")
        _mark(axes[-1], findings, 1 / rate, 2 * top)
        axes[-1].set_xlabel(f"Time ({time_unit})")
        figure.colorbar(image, ax=axes, label="Level (dB re full scale)")
        figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
        try:
            with atomic_path(path, private_as) as partial, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
                figure.savefig(partial, dpi=120)
        except OSError as error:
            raise InputError(f"enhanced, but cannot write {path}: {error.strerror}") from error
