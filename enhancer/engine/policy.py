"""All that differs between speech and radio once a model is trained."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from enhancer.engine.channels import Channels, SpeechChannels
from signal_core.audio_io.destination import Destination
from signal_core.audio_io.files import write_recording
from signal_core.audio_io.radio import as_iq, write_radio
from signal_core.audio_io.recording import Block, Notify, Recording
from signal_core.errors import InputError
from signal_core.input_spec import InputSpec

MIN_RATE, MAX_RATE = 8_000, 192_000


class Policy(Protocol):
    """`audible` is true of sound: it has a rate that matters, and can be heard, scored and turned down."""

    audible: bool
    longest_chunk: float  # In the unit of `InputSpec.chunk`.
    optimisation_level: int  # LLVM's, on a CPU.

    def model_rate(self, sample_rate: float | None) -> int:
        """The rate to tell the model."""

    def channels(self, audio: Block, model_rate: int) -> Channels:
        """A chunk as the model is to see it."""

    def interpret(self, recording: Recording, from_sound_format: bool) -> Recording:
        """What a reader gave, as the model is to take it."""

    def write(self, destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None: ...


class SpeechPolicy:
    audible = True
    longest_chunk = 120.0
    optimisation_level = 3

    def model_rate(self, sample_rate: float | None) -> int:
        if sample_rate is None:
            raise InputError("a speech model needs a sample rate, and there is none")
        rate = np.asarray(sample_rate)
        if rate.ndim or rate.dtype.kind not in "iuf":
            raise InputError(
                f"the sample rate must be one number of hertz, not a {type(sample_rate).__name__}"
            )
        if not MIN_RATE <= float(rate) <= MAX_RATE:
            raise InputError(
                f"the sample rate is {sample_rate} Hz; a speech model takes {MIN_RATE} to {MAX_RATE} Hz"
            )
        return round(float(rate))

    def channels(self, audio: Block, model_rate: int) -> Channels:
        return SpeechChannels(audio, model_rate)

    def interpret(self, recording: Recording, from_sound_format: bool) -> Recording:
        if not from_sound_format:
            raise InputError("is a radio recording, which a speech model cannot take; use --model em")
        return recording

    def write(self, destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None:
        write_recording(destination, tracks, notify)


class RadioPolicy:
    audible = False
    longest_chunk = float(1 << 22)
    optimisation_level = 1  # Its time goes to FFTs, and a higher level only makes the first launch longer.

    def __init__(self, complex_input: bool) -> None:
        self._complex_input = complex_input

    def model_rate(self, sample_rate: float | None) -> int:
        return 1  # The model ignores it, and so compiles once.

    def channels(self, audio: Block, model_rate: int) -> Channels:
        return Channels(audio)

    def interpret(self, recording: Recording, from_sound_format: bool) -> Recording:
        return as_iq(recording) if from_sound_format and self._complex_input else recording

    def write(self, destination: Destination, tracks: Sequence[Recording], notify: Notify) -> None:
        write_radio(destination, tracks, notify)


def policy_of(spec: InputSpec) -> Policy:
    return SpeechPolicy() if spec.domain == "speech" else RadioPolicy(spec.complex_input)
