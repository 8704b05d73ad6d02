"""The network that says, bin by bin, what to keep."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from fracfusion_jax.em.guarded.planes import Planes, repeated

BIN_POOL = 8


def log_snr(snr: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.log(jnp.minimum(snr, 1e7) + 0.03)


class Logits(nn.Module):
    """A network on a coarse grid chooses the weights of a linear rule for each bin, which is all but free."""

    count: int
    width: int

    @nn.compact
    def __call__(
        self,
        fine: Sequence[Float[Array, " batch #time #freq"]],
        coarse: Float[Array, "channel batch cells bands"],
        *cues: Float[Array, "_ batch #cells #bands"],
    ) -> tuple[list[Float[Array, "batch time freq"]], Float[Array, "width batch cells bands"]]:
        """Logits and the last hidden layer. `fine` are log SNRs, the first with the whole grid's shape.

        `coarse` are SNRs, which are worth reading to a few percent near 1 and only roughly far above it.
        """
        excess = log_snr(coarse)
        hidden = nn.relu(Planes(self.width)(excess / 6 + excess / (0.5 + jnp.abs(excess)), *cues))
        hidden = nn.relu(Planes(self.width)(hidden))
        weights = Planes(self.count * (len(fine) + 1), 0.02)(hidden)

        shape, (_, batch, cells, _) = fine[0].shape, coarse.shape
        rules = repeated(weights, BIN_POOL).reshape(self.count, -1, batch, cells, 1, shape[-1])
        fine = [jnp.broadcast_to(snr, shape).reshape(batch, cells, -1, shape[-1]) for snr in fine]
        logits = [sum((rule[i] * snr for i, snr in enumerate(fine)), 3 * rule[-1]) for rule in rules]
        return [logit.reshape(shape) for logit in logits], hidden
