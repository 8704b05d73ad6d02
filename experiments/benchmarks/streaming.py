"""The time for one hop of a live stream, from Python on one thread: ours, and any stateful ONNX graph's."""

import math
import time
from collections.abc import Callable, Mapping

import numpy as np
import soundfile
from jaxtyping import Float

import enhancer
from experiments.benchmarks.peers import session_of
from experiments.benchmarks.timing import Row
from signal_core.errors import InputError

Hop = Float[np.ndarray, " hop"]
_TURNS = 10


def _graph(path: str) -> tuple[int, Callable[[Hop], object]]:
    """A graph's hop, and a function that feeds it one.

    Its first input is a hop of samples, a frame of them, or the spectrum of a frame of two hops, with real
    and imaginary parts last. The others are states, which the outputs after the first replace in order.
    """
    session = session_of(path, 1)
    (source, *states), outputs = session.get_inputs(), session.get_outputs()
    if not states or len(outputs) != 1 + len(states):
        raise InputError(f"{path}: a stateful graph has states after its first input, and an output for each")
    feed = {
        each.name: np.zeros([n if isinstance(n, int) else 1 for n in each.shape], np.float32)
        for each in (source, *states)
    }
    shape, spectral = feed[source.name].shape, source.shape[-1] == 2
    hop = math.prod(shape) // 2 - 1 if spectral else math.prod(outputs[0].shape[1:])
    frame = np.zeros(2 * hop if spectral else math.prod(shape), np.float32)
    window, tail = np.sqrt(np.hanning(len(frame) + 1)[:-1], dtype=np.float32), np.zeros(hop, np.float32)

    def push(samples: Hop) -> Hop:
        frame[:-hop], frame[-hop:] = frame[hop:], samples
        feed[source.name] = (np.fft.rfft(frame * window).view(np.float32) if spectral else frame).reshape(
            shape
        )
        output, *others = session.run(None, feed)
        feed.update(zip((each.name for each in states), others, strict=True))
        if not spectral:
            return output
        head, rest = np.split(np.fft.irfft(output.ravel().view(np.complex64)) * window, 2)
        head, tail[:] = head + tail, rest
        return head

    return hop, push


def _model(location: str, rate: int) -> tuple[int, Callable[[Hop], object]]:
    stream = enhancer.load(location).stream(rate)
    return (stream.latency + 1) // 2, stream.push


def hop_times(models: Mapping[str, str], graphs: Mapping[str, str], file: str) -> list[Row]:
    """The subjects take turns through the file, so that the machine's moods fall on all alike."""
    audio, rate = soundfile.read(file, dtype="float32")
    subjects = {(label, "stream.push"): _model(location, rate) for label, location in models.items()}
    subjects |= {(label, "onnxruntime"): _graph(path) for label, path in graphs.items()}
    times: dict[tuple[str, str], list[float]] = {subject: [] for subject in subjects}
    for part in np.array_split(audio, _TURNS):
        for subject, (hop, push) in subjects.items():
            for samples in part[: len(part) // hop * hop].reshape(-1, hop):
                began = time.perf_counter()
                push(samples)
                times[subject].append(1e6 * (time.perf_counter() - began))
    return [
        {
            "subject": label,
            "case": case,
            "hop_ms": 1000 * subjects[label, case][0] / rate,
            "median_us": float(np.median(taken)),
            "worst_us": float(np.percentile(taken, 99)),
        }
        for (label, case), taken in times.items()
    ]
