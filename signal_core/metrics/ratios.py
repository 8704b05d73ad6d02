"""Energy ratios in dB, for real or complex signals at any rate."""

import numpy as np

from signal_core.metrics.checks import Signal, Unscorable, checked_pair

# A perfect estimate would otherwise make a set's mean infinite.
LIMIT_DB = 100.0


def snr(clean: Signal, estimate: Signal) -> float:
    """The reference's energy over the error's."""
    clean, estimate = checked_pair(clean, estimate)
    return _ratio_db(clean, estimate - clean)


def si_sdr(clean: Signal, estimate: Signal) -> float:
    """Scale-invariant signal-to-distortion ratio (Le Roux et al. 2019) of the zero-mean signals."""
    clean, estimate = checked_pair(clean, estimate)
    if (estimate == estimate[0]).all():
        raise Unscorable("the estimate is silent")
    clean, estimate = clean - clean.mean(), estimate - estimate.mean()
    target = clean * (np.vdot(clean, estimate) / np.vdot(clean, clean))
    return _ratio_db(target, estimate - target)


def _ratio_db(signal: Signal, error: Signal) -> float:
    signal_energy, error_energy = np.vdot(signal, signal).real, np.vdot(error, error).real
    with np.errstate(divide="ignore"):
        return float(np.clip(10 * np.log10(signal_energy / error_energy), -LIMIT_DB, LIMIT_DB))
