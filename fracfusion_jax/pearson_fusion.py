"""Section 3.2: Pearson Channel Fusion. It has no parameters."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from signal_core.broadcasts import at_every_frame
from signal_core.masking import mean_over_time

EPSILON = 1e-5


def _everywhere(
    values: Float[Array, "batch channel"], like: Float[Array, "batch time freq channel"]
) -> Float[Array, " batch #time freq channel"]:
    batch, time, bands, channels = like.shape
    return at_every_frame(jnp.broadcast_to(values[:, None], (batch, bands, channels)), time)


def channel_correlation(
    first: Float[Array, "batch time freq channel"],
    second: Float[Array, "batch time freq channel"],
    valid: Float[Array, "batch time"] | None = None,
) -> Float[Array, "batch channel"]:
    """Equations 3-5: each channel's Pearson correlation over time and frequency."""

    def mean(values: Float[Array, "batch time freq channel"]) -> Float[Array, "batch channel"]:
        # Time first: the CPU sums over the bands of each frame several times slower.
        batch, time, bands, channels = values.shape
        over_time = mean_over_time(values.reshape(batch, time, bands * channels), valid)
        return jnp.mean(over_time.reshape(batch, bands, channels), axis=1)

    first, second = (view.astype(jnp.float32) for view in (first, second))
    first, second = (view - _everywhere(mean(view), view) for view in (first, second))
    # The inner floor keeps the gradient of a constant channel finite.
    spread_first, spread_second = (jnp.sqrt(mean(view**2) + 1e-12) + EPSILON for view in (first, second))
    return mean(first * second) / (spread_first * spread_second)


def correlation_blend(
    first: Float[Array, "batch time freq channel"],
    second: Float[Array, "batch time freq channel"],
    correlation: Float[Array, "batch channel"],
) -> Float[Array, "batch time freq channel"]:
    """Equations 6 and 7: Z = w X1 + (1 - w) X2, with w = (rho + 1) / 2."""
    weight = _everywhere(((correlation + 1) / 2).astype(first.dtype), first)
    return weight * first + (1 - weight) * second


class PearsonChannelFusion(nn.Module):
    """Keeps the first view in channels where the two agree, and leans on the second where they do not."""

    def __call__(
        self,
        first: Float[Array, "batch time freq channel"],
        second: Float[Array, "batch time freq channel"],
        valid: Float[Array, "batch time"] | None = None,
    ) -> Float[Array, "batch time freq channel"]:
        return correlation_blend(first, second, channel_correlation(first, second, valid))
