"""PESQ and STOI from their maintained packages, kept away from the input that breaks them."""

import warnings

import numpy as np

from signal_core.metrics.checks import SPEECH_RATE, Signal, Unscorable, speech_pair

PESQ_MAX_SECONDS = 120
# pystoi holds every 384 ms segment at once, several times over: about 2 GB at this length.
STOI_MAX_SECONDS = 1200
STOI_MIN_SECONDS = 0.384


def pesq(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE) -> float:
    """Wide-band PESQ (ITU-T P.862.2)."""
    import pesq as package

    clean, estimate = speech_pair(clean, estimate, rate)
    if len(clean) > PESQ_MAX_SECONDS * SPEECH_RATE:
        raise Unscorable(f"longer than {PESQ_MAX_SECONDS} s")
    if _may_overrun_utterance_table(clean):
        raise Unscorable("too many pauses for PESQ's table of 50 utterances")
    score = package.pesq(SPEECH_RATE, clean, estimate, "wb", package.PesqError.RETURN_VALUES)
    if score == package.PesqError.BUFFER_TOO_SHORT:
        raise Unscorable("shorter than 0.25 s")
    if score == package.PesqError.NO_UTTERANCES_DETECTED:
        raise Unscorable("no speech found in the reference")
    if np.isnan(score):
        raise Unscorable("the estimate is silent")
    if score < 0:
        raise Unscorable(f"PESQ failed with code {score}")
    return float(score)


def _may_overrun_utterance_table(clean: Signal) -> bool:
    """The ITU code stores 50 utterances with no bounds check: more give a wrong score or a crash.

    An utterance and its pause last at least 0.2 s each. The code's threshold for speech is adaptive,
    so this counts the pauses at every plausible one, with a margin.
    """
    if len(clean) < 19 * SPEECH_RATE:
        return False
    from scipy import signal

    speech_band = signal.butter(4, (300, 3400), "bandpass", fs=SPEECH_RATE, output="sos")
    frame, pause_frames = 64, 45
    frames = signal.sosfilt(speech_band, clean)[: len(clean) // frame * frame].reshape(-1, frame)
    energy = np.square(frames).mean(axis=1)
    thresholds = energy.max() * np.logspace(-7, 0, 36)
    return any((np.diff(np.flatnonzero(energy > level)) > pause_frames).sum() >= 45 for level in thresholds)


def stoi(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE, extended: bool = False) -> float:
    """Short-time objective intelligibility (Taal et al. 2011)."""
    import pystoi

    clean, estimate = speech_pair(clean, estimate, rate)
    too_short = Unscorable(f"less than {STOI_MIN_SECONDS} s of speech")
    if len(clean) < STOI_MIN_SECONDS * SPEECH_RATE:
        raise too_short
    if len(clean) > STOI_MAX_SECONDS * SPEECH_RATE:
        raise Unscorable(f"longer than {STOI_MAX_SECONDS} s")
    # eSTOI dithers from NumPy's global generator, which decides the score of digital silence.
    random_state = np.random.get_state()
    np.random.seed(0)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Not enough STFT frames")
            return float(pystoi.stoi(clean, estimate, SPEECH_RATE, extended))
    except RuntimeWarning:
        raise too_short from None
    finally:
        np.random.set_state(random_state)


def estoi(clean: Signal, estimate: Signal, rate: int = SPEECH_RATE) -> float:
    """Extended STOI (Jensen and Taal 2016)."""
    return stoi(clean, estimate, rate, extended=True)
