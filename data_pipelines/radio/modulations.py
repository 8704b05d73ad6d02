"""The 28 modulations of Modulated_-10dB. Symbol lengths are in samples at 48 kHz: 240 is 200 baud."""

import math

from data_pipelines.radio.emitter import Emitter


def _linear(alphabet: str) -> Emitter:
    return Emitter(alphabet=alphabet, bias=0, depth=1)


def _frequency_keyed(order: int, index: float, pulse: str = "ramp", symbol_length: float = 240) -> Emitter:
    """Neighbouring tones lie `index` symbol rates apart."""
    return Emitter(
        message="summed_symbols",
        alphabet=f"{order}fsk",
        pulse=pulse,
        deviation=index / 2,
        symbol_length=symbol_length,
    )


# The programme spans 20-100 Hz, and the tone is 50 Hz.
_PROGRAMME = Emitter(message="noise", pulse="interpolating", symbol_length=120)

MODULATIONS = {
    "CW": Emitter(),
    "AM": _PROGRAMME._replace(depth=0.3),
    "DSB-SC": _PROGRAMME._replace(bias=0, depth=1),
    "USB": _PROGRAMME._replace(message="upper_sideband", bias=0, depth=1),
    "LSB": _PROGRAMME._replace(message="lower_sideband", bias=0, depth=1),
    "FM": _PROGRAMME._replace(message="tone", deviation=4 / math.tau),
    "PM": _PROGRAMME._replace(deviation=1 / math.tau),
    "OOK": _linear("2ask"),
    "4ASK": _linear("4ask"),
    "8ASK": _linear("8ask"),
    "4PAM": _linear("4pam"),
    "BPSK": _linear("2psk"),
    "QPSK": _linear("4psk"),
    "8PSK": _linear("8psk"),
    "16PSK": _linear("16psk"),
    "16APSK": _linear("16apsk"),
    **{f"{order}QAM": _linear(f"{order}qam") for order in (16, 32, 64, 128, 256)},
    "2FSK": _frequency_keyed(2, 1),
    "4FSK": _frequency_keyed(4, 1),
    "8FSK": _frequency_keyed(8, 1, symbol_length=480),
    "GFSK": _frequency_keyed(2, 0.32, "gaussian_0.5"),
    "MSK": _frequency_keyed(2, 0.5),
    "GMSK": _frequency_keyed(2, 0.5, "gaussian_0.3"),
    "OFDM": _linear("4psk")._replace(message="ofdm", pulse="rrc_0.15", symbol_length=80),
}
