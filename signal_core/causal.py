"""State for models that never look ahead. Time is the first axis, so a live step is a run of one frame."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from signal_core.convolutions import shift
from signal_core.masking import zero_past
from signal_core.waveform_model import WaveformModel

State = Float[Array, "batch state"]


def _states(update: Callable[..., Array], first: Array, *inputs: Array, reverse: bool = False) -> Array:
    if inputs[0].shape[0] == 1:
        return update(first, *(each[0] for each in inputs))[None]
    return jax.lax.scan(lambda state, frame: (update(state, *frame),) * 2, first, inputs, reverse=reverse)[1]


def _means(first: Array, values: Array, rate: Array) -> Array:
    return _states(lambda mean, value, share: mean + share * (value - mean), first, values, rate)


def _means_forward(first: Array, values: Array, rate: Array) -> tuple[Array, tuple[Array, ...]]:
    means = _means(first, values, rate)
    return means, (first, values, rate, means)


def _means_backward(saved: tuple[Array, ...], pull: Array) -> tuple[Array, Array, Array]:
    """One loop with one output. JAX's own gradient stacks four, and is slower."""
    first, values, rate, means = saved
    passed_back = _states(
        lambda later, own, share: (later + own) * (1 - share), 0 * first, pull, rate, reverse=True
    )
    total = pull + shift(passed_back, 0, -1)
    return passed_back[0], total * rate, total * (values - jnp.concatenate([first[None], means[:-1]]))


_running_mean = jax.custom_vjp(_means)
_running_mean.defvjp(_means_forward, _means_backward)


class Memory:
    """Hands each layer its part of one packed state, in the order of asking, and packs what they leave.

    One array costs far less to pass in and out than one for each layer. Without a state, all starts at zero.
    """

    def __init__(self, state: State | None) -> None:
        self._state, self._taken = state, 0
        self._left: list[State] = []

    def recall(self, batch: int, *shape: int) -> Float[Array, " batch *shape"]:
        if self._state is None:
            return jnp.zeros((batch, *shape), jnp.float32)
        start, self._taken = self._taken, self._taken + math.prod(shape)
        return self._state[:, start : self._taken].reshape(batch, *shape)

    def leave(self, values: Float[Array, " batch *shape"]) -> None:
        """What the matching `recall` is to find next time."""
        self._left.append(values.reshape(values.shape[0], math.prod(values.shape[1:])).astype(jnp.float32))

    def packed(self) -> State:
        return jnp.concatenate(self._left, axis=1)

    def delay(
        self, values: Float[Array, "time batch *shape"], frames: int = 1
    ) -> Float[Array, "time batch *shape"]:
        past = self.recall(values.shape[1], frames, *values.shape[2:]).swapaxes(0, 1)
        if (values.shape[0], frames) == (1, 1):
            self.leave(values[0])
            return past.astype(values.dtype)
        joined = jnp.concatenate([past.astype(values.dtype), values])
        self.leave(joined[-frames:].swapaxes(0, 1))
        return joined[:-frames]

    def follow(
        self, update: Callable[[Array, Array], Array], values: Float[Array, "time batch *shape"]
    ) -> Float[Array, "time batch *shape"]:
        """Each frame's `state = update(state, value)`."""
        states = _states(update, self.recall(*values.shape[1:]), values)
        self.leave(states[-1])
        return states

    def average(
        self, values: Float[Array, "time batch *shape"], rate: Float[Array, "time batch *shape"]
    ) -> Float[Array, "time batch *shape"]:
        """The running mean s += rate * (value - s). With rates from 0 to 1, it stays among its values."""
        means = _running_mean(self.recall(*values.shape[1:]).astype(values.dtype), values, rate)
        self.leave(means[-1])
        return means


class CausalModel(WaveformModel):
    """A model that can run live. A subclass gives `hop` and `run`; its output lags its input by one hop."""

    def hop(self, sample_rate: int) -> int:
        raise NotImplementedError

    def run(
        self, hops: Float[Array, "time batch hop"], sample_rate: int, memory: Memory
    ) -> Float[Array, "time batch hop"]:
        raise NotImplementedError

    def step(
        self, state: State | None, samples: Float[Array, "batch samples"], sample_rate: int
    ) -> tuple[State, Float[Array, "batch samples"]]:
        """Takes any whole number of hops. A state of None or of zeros starts a recording."""
        memory, hop = Memory(state), self.hop(sample_rate)
        hops = samples.reshape(samples.shape[0], samples.shape[1] // hop, hop).swapaxes(0, 1)
        output = self.run(hops, sample_rate, memory)
        return memory.packed(), output.swapaxes(0, 1).reshape(samples.shape)

    def __call__(
        self,
        waveform: Float[Array, "batch samples"],
        sample_rate: int,
        lengths: Int[Array, " batch"] | None = None,
    ) -> Float[Array, "batch samples"]:
        hop, samples = self.hop(sample_rate), waveform.shape[1]
        padded = jnp.pad(
            zero_past(waveform, lengths), ((0, 0), (0, ((samples + hop - 1) // hop + 1) * hop - samples))
        )
        return zero_past(self.step(None, padded, sample_rate)[1][:, hop : hop + samples], lengths)
