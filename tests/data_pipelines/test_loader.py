import contextlib
import importlib.util
import itertools
import time

import numpy as np
import pytest

from data_pipelines.loader import Stream, load
from signal_core.errors import InputError

no_tensorflow = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")
BACKENDS = ["threads", pytest.param("tf.data", marks=no_tensorflow)]


class Numbered:
    def __init__(self, samples, last=10**12):
        self.samples, self.last = samples, last

    def draw(self, seed, indices):
        if indices.max() > self.last:
            raise InputError("a.wav: has gone")
        time.sleep(0.003 * (indices[0] % 3))  # So that threads finish out of order.
        rows = np.ones((len(indices), self.samples))
        return {
            "index": indices,
            "pcm": (rows * seed).astype(np.int16),
            "iq": (rows * 1j).astype(np.complex64),
        }


def take(count, *arguments, **options):
    with contextlib.closing(load(*arguments, **options)) as batches:
        return list(itertools.islice(batches, count))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("start", [0, 10**9 + 1])
def test_batches_are_the_sources_draws_in_turn(backend, start):
    sources = [Numbered(3), Numbered(5)]
    for step, batch in enumerate(take(9, Stream(sources, 7, 4), start, backend), start):
        expected = sources[step % 2].draw(7, np.arange(4 * step, 4 * step + 4))
        assert batch.keys() == expected.keys()
        for name in expected:
            np.testing.assert_array_equal(batch[name], expected[name], strict=True)


def test_hosts_share_out_each_batch():
    streams = [Stream([Numbered(1)], 0, 6, host, 3) for host in range(3)]
    shares = [take(2, stream, backend="threads", place=lambda batch: batch["index"]) for stream in streams]
    np.testing.assert_array_equal(np.hstack(shares), np.arange(12).reshape(2, 6))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_source_s_error_reaches_the_caller(backend):
    with pytest.raises(InputError, match=r"a\.wav: has gone"):
        take(20, Stream([Numbered(1, last=30)], 0, 4), backend=backend)
