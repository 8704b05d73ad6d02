"""Radio examples for the trainer: `data.kind="radio"`."""

import dataclasses
import functools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Inexact, Int

from data_pipelines.radio import paper, received, varied
from data_pipelines.radio.emitter import Emitter, symbol_count, synthesise
from data_pipelines.radio.front_end import receive
from data_pipelines.radio.modulations import MODULATIONS
from data_pipelines.radio.noise import NOISES, synthesise_noise
from data_pipelines.radio.scene import Scene
from data_pipelines.rows import for_each, for_each_present
from data_pipelines.source import Pair
from signal_core.errors import InputError
from signal_core.masking import normalise_level, zero_past

LONGEST = 2**20  # Samples. Beyond it, float32 no longer holds a sweep's phase.


class Dataset(NamedTuple):
    title: str
    signal: Callable[[random.Random, int, bool], paper.Signal]
    snr_db: tuple[float, float]
    samples: int
    shortest_symbol: float | None = None


DATASETS = {
    "radio_0db": Dataset("Radio_0dB", paper.carrier_signal, (-20, 20), paper.SEGMENT),
    "radio_-10db": Dataset("Radio_-10dB", paper.carrier_signal, (-20, 0), paper.SEGMENT),
    "modulated_-10db": Dataset(
        "Modulated_-10dB",
        paper.modulated_signal,
        (-20, 0),
        3 * paper.MODULATED_RATE,
        min(emitter.symbol_length for emitter in MODULATIONS.values()),
    ),
}
MIXES = ("varied", "received")


@dataclasses.dataclass(frozen=True)
class RadioSource:
    """Renders the scenes that `compose` draws from a generator seeded by (split, seed, index)."""

    compose: Callable[[random.Random], Scene]
    samples: int
    split: str = "test"
    emitters: int = 1
    shortest_symbol: float | None = None  # None if no emitter carries a message.
    iq: bool = False
    background: np.ndarray | None = None
    sample_rate: int = paper.MODULATED_RATE  # Nominal: radio models ignore it, and each scene has its own.

    def scenes(self, seed: int, indices: Int[np.ndarray, " batch"]) -> list[Scene]:
        scenes = []
        for index in indices:
            rng = random.Random(f"{self.split} {seed} {index}")
            scene = self.compose(rng)
            scenes.append(scene._replace(noise=scene.noise._replace(key=rng.getrandbits(31))))
        return scenes

    def draw(self, seed: int, indices: Int[np.ndarray, " batch"]) -> dict[str, np.ndarray]:
        scenes = self.scenes(seed, indices)
        silent = (Emitter(amplitude=0),) * self.emitters
        emitters = [
            emitter.encode() for scene in scenes for emitter in (scene.emitters + silent)[: self.emitters]
        ]
        drawn = {
            **_columns([{"snr_db": float(scene.snr_db), "length": scene.length} for scene in scenes]),
            **_columns([scene.noise.encode() for scene in scenes], "noise_"),
            **{
                name: value.reshape(len(scenes), -1) for name, value in _columns(emitters, "emitter_").items()
            },
        }
        if fronts := [scene.front_end.encode() for scene in scenes if scene.front_end]:
            drawn |= _columns(fronts, "front_")
        if self.background is not None:
            starts = drawn["noise_key"] % (len(self.background) - self.samples + 1)
            drawn["background"] = np.stack(
                [self.background[start : start + self.samples] for start in starts]
            )
        return drawn

    def render(self, drawn: Mapping[str, Array]) -> Pair:
        def unit_power(
            waveform: Inexact[Array, "rows samples"], lengths: Array
        ) -> Inexact[Array, "rows samples"]:
            return normalise_level(waveform if self.iq else waveform.real, lengths)[0]

        lengths = drawn["length"]
        emitters = {name: value.ravel() for name, value in _under(drawn, "emitter_").items()}
        symbols = symbol_count(self.samples, self.shortest_symbol) if self.shortest_symbol else 0
        signals = for_each_present(
            functools.partial(synthesise, samples=self.samples, symbols=symbols),
            emitters["amplitude"] > 0,
            emitters,
        )
        signals = unit_power(signals, jnp.repeat(lengths, self.emitters)) * emitters["amplitude"][:, None]
        clean = signals.reshape(-1, self.emitters, self.samples).sum(axis=1)

        noise = synthesise_noise(_under(drawn, "noise_"), self.samples, self.iq)
        if self.background is not None:
            noise = jnp.where(drawn["noise_recorded"][:, None], drawn["background"], noise)
        noise = unit_power(noise, lengths)
        level = normalise_level(clean, lengths)[1] * 10 ** (-drawn["snr_db"][:, None] / 20)
        if not (front := _under(drawn, "front_")):
            return Pair(noisy=clean + level * noise, clean=clean)
        keys = jax.vmap(jax.random.key)(~drawn["noise_key"])
        pair = for_each(receive, clean / jnp.maximum(level, 1e-12), noise, front, keys)
        return Pair(*(zero_past(part, lengths) for part in pair))

    def examples(self, seed: int, count: int) -> Iterator[tuple[Scene, np.ndarray, np.ndarray]]:
        """The first `count` scenes, each with its noisy and its clean waveform."""
        render = jax.jit(self.render)
        for index in np.arange(count)[:, None]:
            noisy, clean = render(self.draw(seed, index))
            yield self.scenes(seed, index)[0], np.asarray(noisy)[0], np.asarray(clean)[0]


def _columns(rows: Sequence[Mapping[str, Any]], prefix: str = "") -> dict[str, np.ndarray]:
    types = {float: np.float32, int: np.int32, bool: np.bool_}
    return {
        prefix + name: np.array([row[name] for row in rows], types[type(value)])
        for name, value in rows[0].items()
    }


def _under(drawn: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {name.removeprefix(prefix): value for name, value in drawn.items() if name.startswith(prefix)}


def _read_background(path: Path, split: str, samples: int, iq: bool) -> np.ndarray:
    """The first channel of a noise recording. Each split has a stretch of its own."""
    from signal_core.audio_io.radio import read_radio

    recording = read_radio(path)[:, 0]
    if iq and not np.iscomplexobj(recording):
        raise InputError(f"{path}: IQ examples need a complex background recording")
    tenth = len(recording) // 10
    if tenth < samples:
        raise InputError(
            f"{path}: a background needs {10 * samples:,} samples, and this has {len(recording):,}"
        )
    stretch = {
        "train": recording[: 8 * tenth],
        "valid": recording[8 * tenth : 9 * tenth],
        "test": recording[9 * tenth :],
    }[split]
    if not np.any(stretch) or not np.all(np.isfinite(stretch)):
        raise InputError(f"{path}: the background is silent or holds values that are not finite")
    return stretch - stretch.mean()


def make_source(
    split: str,
    *,
    dataset: str,
    sample_rate: int = paper.MODULATED_RATE,
    root: str = "",
    samples: int = 0,
    fixed_signals: bool = False,
    iq: bool = False,
) -> RadioSource:
    """A dataset by name: a key of DATASETS, or of MIXES.

    Args:
      root: A recording of background noise for the paper's datasets. Empty uses a synthetic stand-in.
      samples: The length of an example; 0 is the dataset's own.
      fixed_signals: One clean waveform for each carrier and shape, or modulation, in every split.
    """
    if dataset not in (*DATASETS, *MIXES):
        raise InputError(
            f"unknown radio dataset {dataset!r}; expected one of {', '.join([*DATASETS, *MIXES])}"
        )
    samples = samples or (2**16 if dataset in MIXES else DATASETS[dataset].samples)
    if not 64 <= samples <= LONGEST:
        raise InputError(f"a radio example has from 64 to {LONGEST:,} samples, not {samples:,}")
    source = functools.partial(RadioSource, samples=samples, split=split, iq=iq, sample_rate=sample_rate)
    if dataset in MIXES and (root or fixed_signals):
        raise InputError(f"the {dataset} radio mix has no background recording and no fixed signals")
    if dataset == "varied":
        scene = functools.partial(varied.varied_scene, samples=samples)
        return source(scene, emitters=varied.EMITTERS, shortest_symbol=varied.SHORTEST_SYMBOL)
    if dataset == "received":
        scene = functools.partial(received.received_scene, samples=samples, iq=iq)
        return source(scene, emitters=varied.EMITTERS, shortest_symbol=received.SHORTEST_SYMBOL)

    chosen = DATASETS[dataset]
    noises = ("gaussian", "poisson", "pink", "recorded_background" if root else "synthetic_background")

    def compose(rng: random.Random) -> Scene:
        # Drawn first, so that fixed and randomised signals meet the same kinds of noise at the same SNRs.
        noise, snr_db = rng.choice(noises), rng.uniform(*chosen.snr_db)
        name, rate, emitter = chosen.signal(rng, samples, fixed_signals)
        return Scene(name, rate, (emitter,), NOISES[noise], snr_db, samples, noise)

    background = _read_background(Path(root), split, samples, iq) if root else None
    return source(compose, shortest_symbol=chosen.shortest_symbol, background=background)
