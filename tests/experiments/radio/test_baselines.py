import csv

import numpy as np
import pytest

from data_pipelines.radio.source import make_source
from experiments.radio import link
from experiments.radio.classical import BLIND_FILTERS
from experiments.radio.comparison import NOISY, ORACLE, compare, means
from experiments.radio.pairs import write_pairs
from experiments.radio.probes import HARD_CASES, KINDS
from signal_core.errors import InputError
from signal_core.metrics import snr


@pytest.mark.parametrize("name", [*KINDS, *HARD_CASES])
def test_a_probe_has_the_snr_asked_for(name):
    probe = (KINDS | HARD_CASES)[name]
    noisy, clean = probe.pair(np.random.default_rng(0), -7)
    assert (len(noisy), np.iscomplexobj(noisy)) == (probe.samples, probe.iq)
    assert snr(clean, noisy) == pytest.approx(-7, abs=0.01)


@pytest.mark.parametrize(
    ("probe", "noise_share"), [(KINDS["QPSK"], 1 / 120), (HARD_CASES["IQ QPSK"], 1 / 240)]
)
def test_every_filter_comes_near_the_wiener_bound_on_narrow_band_qpsk(probe, noise_share):
    rng = np.random.default_rng(0)
    scores = means(compare([probe.pair(rng, -10) for _ in range(3)], {})["SNR"])
    bound = 10 * np.log10(1 + 0.1 / noise_share)
    assert scores[NOISY] == pytest.approx(-10, abs=0.01)
    assert all(bound - 4 < scores[name] < bound + 0.3 for name in [*BLIND_FILTERS, ORACLE]), scores


def test_the_octave_filter_copes_with_pink_noise():
    rng = np.random.default_rng(0)
    scores = means(compare([HARD_CASES["QPSK in pink noise"].pair(rng, -10) for _ in range(4)], {})["SNR"])
    assert scores["FFT by octave"] > 8 > 0 > scores["FFT smoothed"]


def test_the_link_table_shows_what_a_model_does_to_the_bits(monkeypatch):
    monkeypatch.setattr(link, "LINKS", [("BPSK", -20)])
    row = link.link_table("reversed", lambda noisy: noisy[::-1], 8, 0).splitlines()[-1]
    untouched, _, scrambled = map(float, row.split("|")[4:7])
    assert untouched == pytest.approx(0.0607, abs=0.02)  # Q(sqrt(2 Eb / N0)), where Eb / N0 = 0.01 * 120.
    assert scrambled > 0.4


def test_pairs_on_disk_match_their_index_and_replace_nothing(tmp_path):
    source = make_source("test", dataset="radio_0db", samples=500)
    write_pairs(source, tmp_path, 3)
    rows = list(csv.DictReader((tmp_path / "index.csv").read_text().splitlines()))
    assert len(rows) == 3
    for row in rows:
        clean, noisy = (np.load(tmp_path / side / row["file"]) for side in ("clean", "noisy"))
        assert snr(clean, noisy) == pytest.approx(float(row["snr_db"]), abs=0.01)
    with pytest.raises(InputError, match="not an empty folder"):
        write_pairs(source, tmp_path, 3)
