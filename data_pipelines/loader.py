"""Batches from sources, drawn ahead of time. tf.data and plain threads give identical ones."""

import dataclasses
import importlib.util
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from data_pipelines.source import Source
from signal_core.errors import InputError
from signal_core.parallel import map_ahead

Batch = dict[str, np.ndarray]
_STEP_LIMIT = 2**62  # tf.data ranges need an end.


@dataclasses.dataclass(frozen=True)
class Stream:
    """The batches of a run. Step `n` holds examples `n * batch_size` onward, whatever the host count."""

    sources: Sequence[Source]
    seed: int
    batch_size: int
    host: int = 0
    hosts: int = 1

    def source_at(self, step: int) -> Source:
        return self.sources[step % len(self.sources)]

    def draw(self, step: int) -> Batch:
        """This host's rows of the batch for `step`."""
        rows = self.batch_size // self.hosts
        indices = step * self.batch_size + self.host * rows + np.arange(rows)
        return self.source_at(step).draw(self.seed, indices)


def load(
    stream: Stream,
    start: int = 0,
    backend: str = "auto",
    threads: int = 4,
    place: Callable[[Batch], Any] = lambda batch: batch,
) -> Generator[Any]:
    """Yields `place(batch)` from step `start` on, without end. `place` runs ahead too, in the threads."""
    if backend == "auto":
        backend = "tf.data" if importlib.util.find_spec("tensorflow") else "threads"
    if backend == "threads":
        return _in_threads(lambda step: place(stream.draw(step)), itertools.count(start), threads)
    if backend == "tf.data":
        return _in_threads(place, _tf_batches(stream, start, threads), threads)
    raise InputError(f"unknown loader {backend!r}; expected auto, tf.data or threads")


def _tf_batches(stream: Stream, start: int, threads: int) -> Iterator[Batch]:
    try:
        import tensorflow as tf
    except ImportError as error:
        raise InputError(f"TensorFlow cannot be imported ({error}); set loader=threads") from error

    tf.config.set_visible_devices([], "GPU")  # Or it would take the memory that JAX needs.
    types = {name: array.dtype for name, array in stream.draw(start).items()}
    failures: list[Exception] = []

    def draw(step: np.ndarray) -> list[np.ndarray]:
        try:
            batch = stream.draw(int(step))
        except Exception as error:  # Kept, because TensorFlow passes on only the text of a traceback.
            failures.append(error)
            raise
        return [batch[name] for name in types]

    @tf.autograph.experimental.do_not_convert
    def draw_op(step: Any) -> dict[str, Any]:
        return dict(zip(types, tf.numpy_function(draw, [step], list(types.values())), strict=True))

    dataset = tf.data.Dataset.range(start, _STEP_LIMIT).map(draw_op, threads, deterministic=True)
    try:
        yield from dataset.prefetch(2).as_numpy_iterator()
    except tf.errors.OpError:
        if not failures:
            raise
    # Raised out here, or it would hold on to TensorFlow's error, and so keep the iterator's threads drawing.
    if failures:
        raise failures[0]


def _in_threads(function: Callable[[Any], Any], items: Iterable[Any], threads: int) -> Generator[Any]:
    with ThreadPoolExecutor(threads, thread_name_prefix="loader") as pool:
        yield from map_ahead(pool, function, items, threads + 1)
