"""Random numbers that are a pure function of (seed, index), a whole batch at a time."""

import numpy as np
from jaxtyping import Float, Int, UInt64


def _scramble(state: UInt64[np.ndarray, "..."]) -> UInt64[np.ndarray, "..."]:
    """SplitMix64's output function (Steele, Lea and Flood 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def uniforms(seed: int, indices: Int[np.ndarray, " batch"], count: int) -> Float[np.ndarray, "batch count"]:
    """Float64 numbers in [0, 1). One generator a row would cost more than copying the row's audio."""
    rows = _scramble(_scramble(np.array([seed % 2**64], np.uint64)) + np.asarray(indices).astype(np.uint64))
    bits = _scramble(rows[:, None] + np.arange(count, dtype=np.uint64))
    return (bits >> np.uint64(11)) / 2.0**53
