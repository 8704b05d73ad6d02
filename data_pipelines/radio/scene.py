"""What the host decides about one example."""

from typing import NamedTuple

from data_pipelines.radio.emitter import Emitter
from data_pipelines.radio.front_end import FrontEnd
from data_pipelines.radio.noise import Noise


class Scene(NamedTuple):
    name: str
    sample_rate: float
    emitters: tuple[Emitter, ...]
    noise: Noise
    snr_db: float
    length: int  # Both waveforms are zero from here on.
    noise_name: str = ""
    front_end: FrontEnd | None = None
