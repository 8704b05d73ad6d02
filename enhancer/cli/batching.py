"""Sorting a folder's files into batches that waste little on padding and need few programs."""

import collections
import dataclasses
from collections.abc import Mapping

from enhancer.cli.jobs import Job
from enhancer.model import Model
from signal_core.audio_io.recording import RecordingInfo

# A batch of n has rows an nth of a chunk long, so that it fits the processor's cache as one chunk does.
_BATCH_SIZES = (32, 16, 8, 6, 4, 3, 2)
# Fewer files than this are not worth a program of their own, and join the next longer shape.
# The shortest shapes save little a file, and need more.
_FEWEST_FILES = 32
# A file of more chunks than this keeps every core busy by itself, and one at a time bounds the memory.
_LARGE_CHUNKS = 16
_LARGE_SAMPLES = 1 << 23


@dataclasses.dataclass(frozen=True)
class Batch:
    """Up to `size` files, none longer than `length` samples."""

    jobs: list[Job]
    sample_rate: float | None
    size: int
    length: int


@dataclasses.dataclass
class Schedule:
    """`batches` and `small` files can run side by side; `large` ones go in turn."""

    batches: list[Batch] = dataclasses.field(default_factory=list)
    small: list[Job] = dataclasses.field(default_factory=list)
    large: list[Job] = dataclasses.field(default_factory=list)


def schedule(infos: Mapping[Job, RecordingInfo], model: Model) -> Schedule:
    work = Schedule()
    by_rate: dict[float | None, dict[Job, int]] = collections.defaultdict(dict)
    for job, info in infos.items():
        most = min(_LARGE_CHUNKS * model.plan(info.sample_rate).length, _LARGE_SAMPLES)
        if info.samples is None or info.samples * info.channels > most:
            work.large.append(job)
        else:
            by_rate[info.sample_rate if model.policy.audible else None][job] = info.samples
    for rate, waiting in by_rate.items():
        for size in _BATCH_SIZES if model.spec.any_length and not model.spec.causal else ():
            length = model.plan(rate).part(size)
            fitting = [job for job, samples in waiting.items() if samples <= length]
            if len(fitting) >= max(_FEWEST_FILES, size**2 // 2):
                for start in range(0, len(fitting), size):
                    work.batches.append(Batch(fitting[start : start + size], rate, size, length))
                for job in fitting:
                    del waiting[job]
        work.small += waiting
    return work
