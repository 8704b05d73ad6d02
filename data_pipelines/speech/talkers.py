"""Who is heard when, and how loudly: a host, guests in turn or at once, and a noise that interrupts."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from data_pipelines.speech.randomness import Uniforms, decibels
from data_pipelines.speech.recipe import Recipe

TALKERS = 3  # The host comes first.
_FADE_SECONDS = 0.04
# A turn leaves the host some of even a short example.
_LONGEST_TURN = 0.7


class Conversation(NamedTuple):
    gains: Float[Array, "talker time"]
    interruption: Float[Array, " time"]  # The gain of a noise.
    quietest_db: Float[Array, ""]  # The level of the quietest talker who has a turn, over the host's.


def arrange(
    recipe: Recipe,
    random: Uniforms,
    present: Bool[Array, " talker"],
    time: Float[Array, " time"],
    seconds: float,
) -> Conversation:
    """The gains at each `time` of an example that lasts `seconds`, where 1 is the host's level."""

    def stretch(centre: Float[Array, ""], length: Float[Array, ""]) -> Float[Array, " time"]:
        return jnp.clip((length / 2 - jnp.abs(time - centre)) / _FADE_SECONDS, 0, 1)

    def turn(longer: Float[Array, ""] | float = 1.0) -> Float[Array, " time"]:
        length = jnp.minimum(random.between(*recipe.turn_seconds), _LONGEST_TURN * seconds)
        return stretch(random.between(0.1, 0.9) * seconds, length * longer)

    # A pause may hang over either end.
    pause = stretch(random.between(-0.1, 1.1) * seconds, random.between(0.1, 0.6) * seconds)
    host = 1 - pause * random.chance(recipe.pause_share)
    guests, quietest_db = [], jnp.zeros(())
    for heard in present[1:]:
        alone = random.chance(recipe.turn_share)
        span = heard * turn(jnp.where(alone, 1.0, 2.5))
        uneven = random.chance(recipe.uneven_share)
        turn_db = jnp.where(uneven, random.between(*recipe.uneven_db), random.between(*recipe.turn_db))
        guests.append(span * decibels(jnp.where(alone, turn_db, random.between(*recipe.overlap_db))))
        host *= 1 - span * alone
        quietest_db = jnp.minimum(quietest_db, turn_db * (heard & alone))

    interruption = turn() * random.chance(recipe.interruption_share)
    host *= 1 - interruption * random.chance(recipe.turn_share)
    interruption *= decibels(random.between(*recipe.interruption_db))
    return Conversation(jnp.stack([host, *guests]), interruption, quietest_db)
