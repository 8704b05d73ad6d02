"""The shares and ranges of the augmentation: `config.data.augmentation`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from signal_core.errors import InputError

Range = tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A `_share` is a probability, and a value is drawn uniformly from each range."""

    # Who speaks. Everyone is in the target.
    guest_share: float = 0.22  # Examples with a second talker.
    second_guest_share: float = 0.25  # Of those, with a third.
    turn_share: float = 0.8  # Guests for whom the host falls silent. The rest talk over the host.
    turn_seconds: Range = (0.7, 3.0)
    turn_db: Range = (-18.0, 6.0)  # Over the host, as are the next two.
    overlap_db: Range = (-8.0, 2.0)
    uneven_db: Range = (-36.0, 30.0)
    uneven_share: float = 0.15  # Turns whose level is from `uneven_db`.
    expressive_host_share: float = 0.05  # Song, shouts, laughter and whispers.
    expressive_guest_share: float = 0.45
    expressive_snr_db: float = 5.0  # Added to the SNR, since in loud noise these pass for more of it.
    pause_share: float = 0.4

    # What happens to each talker.
    speeds: tuple[float, ...] = (0.8, 0.88, 0.93, 0.97, 1.0, 1.0, 1.0, 1.0, 1.04, 1.09, 1.16, 1.3)
    equaliser_share: float = 0.75  # Of noises too.
    level_step_share: float = 0.1
    telephone_host_share: float = 0.02
    telephone_guest_share: float = 0.25
    room_host_share: float = 0.33
    room_guest_share: float = 0.45
    measured_room_share: float = 0.5  # Of rooms, where the corpus has any.
    room_decay_seconds: Range = (0.12, 1.1)  # For a synthetic room's bass to fall by 60 dB.
    room_tail_db: Range = (-16.0, 9.0)  # Over the direct sound.
    # In the target, a room's response falls by a further 60 dB in this time. 0 keeps the whole room.
    drying_seconds: float = 0.0

    # The noise.
    synthetic_noise_share: float = 0.55
    second_noise_share: float = 0.5
    swell_share: float = 0.3
    noise_step_share: float = 0.08
    rumble_share: float = 0.35
    interruption_share: float = 0.12  # A noise takes a turn, so that not every newcomer is a voice.
    interruption_db: Range = (-14.0, 10.0)  # Over the host.
    bang_share: float = 0.04
    bang_seconds: Range = (0.0005, 0.06)  # To fall by 9 dB. Drawn on a logarithmic scale.
    bang_db: Range = (10.0, 45.0)  # At its start, over the host.

    # The channel, which the talkers and the noise share.
    low_pass_share: float = 0.15
    high_pass_share: float = 0.06

    # Only at rates above 16 kHz.
    narrow_share: float = 0.5  # Low-passed somewhere above 7.3 kHz, as by a codec or a lower rate.
    narrow_talker_share: float = 0.15  # A talker alone is, as on a call, and the noise is not.
    hiss_share: float = 0.25
    whistle_share: float = 0.2
    whistle_db: Range = (-30.0, 20.0)  # Over the rest of the noise.

    # In training only: these teach much, but would skew a validation score.
    clean_share: float = 0.06
    nearly_clean_share: float = 0.07
    nearly_clean_snr_db: Range = (22.0, 42.0)
    noise_only_share: float = 0.02

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Recipe":
        """The defaults, changed by `settings`."""
        known = {field.name for field in dataclasses.fields(cls)}
        for name, value in settings.items():
            if name not in known:
                raise InputError(f"data.augmentation has no setting {name}")
            if name.endswith("_share") and not 0 <= value <= 1:
                raise InputError(f"data.augmentation.{name} must be from 0 to 1, not {value}")
        return cls(**settings)

    def without_extremes(self) -> "Recipe":
        return dataclasses.replace(self, clean_share=0.0, nearly_clean_share=0.0, noise_only_share=0.0)
