"""The paper's Tables I-III and Figures 1-2, laid out from measurements."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from experiments.evaluation.outputs import format_score
from experiments.evaluation.scoring import COLUMNS
from experiments.fno_paper.measurements import NATIVE_RATE, RATES, UNSEEN_RATE, Scores

Costs = Mapping[str, Mapping[str, float]]
Rows = list[list[str]]


def _khz(rate: int) -> str:
    return f"{rate / 1000:g} kHz"


def _cost_cell(costs: Costs, system: str, name: str, scale: float = 1.0) -> str:
    return f"{costs[system][name] * scale:.3g}" if system in costs else "-"


def _across_rates(scores: Scores, metrics: Sequence[str], compared: str) -> Rows:
    """Each metric at each rate, then the change in `compared`."""

    def label(metric: str) -> str:
        return COLUMNS[metric].label.removeprefix("DNSMOS ")

    rows = [
        [
            "Model",
            *(f"{label(m)}, {_khz(rate)}" for rate in RATES for m in metrics),
            f"Change in {label(compared)}",
        ]
    ]
    for system in scores.means[NATIVE_RATE]:
        cells = [format_score(scores.means[rate][system][m], m) for rate in RATES for m in metrics]
        native, unseen = (scores.means[rate][system][compared] for rate in RATES)
        change = None if native is None or unseen is None else unseen - native
        rows.append([system, *cells, format_score(change, compared, "+")])
    return rows


def table_1(test: Scores, costs: Costs) -> Rows:
    header, *body = _across_rates(test, ("si_sdr", "pesq", "estoi"), "si_sdr")
    return [[header[0], "Parameters (M)", *header[1:]]] + [
        [system, _cost_cell(costs, system, "parameters", 1e-6), *cells] for system, *cells in body
    ]


def table_2(opinions: Scores) -> Rows:
    return _across_rates(opinions, ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl"), "dnsmos_ovrl")


def table_3(in_domain: Scores, costs: Costs) -> Rows:
    return [["Model", "GMACs for 2 s", "Memory (MB)", "Real-time factor", "PESQ", "SI-SDR"]] + [
        [
            system,
            *(_cost_cell(costs, system, name) for name in ("gmacs", "megabytes", "rtf")),
            *(format_score(means[metric], metric) for metric in ("pesq", "si_sdr")),
        ]
        for system, means in in_domain.means[NATIVE_RATE].items()
    ]


def _si_sdr(scores: Scores, rate: int, system: str) -> float:
    value = scores.means[rate][system]["si_sdr"]
    return np.nan if value is None else value


def figure_1(in_domain: Scores) -> Figure:
    """SI-SDR at both rates."""
    systems = list(in_domain.means[NATIVE_RATE])
    figure = Figure(figsize=(7, 1.2 + 0.5 * len(systems)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(systems))
    for offset, rate in zip((-0.2, 0.2), RATES, strict=True):
        bars = axes.barh(
            places + offset, [_si_sdr(in_domain, rate, s) for s in systems], 0.38, label=_khz(rate)
        )
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.set_yticks(places, systems, parse_math=False)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("SI-SDR (dB)")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def figure_2(in_domain: Scores, costs: Costs) -> Figure:
    """Arithmetic against SI-SDR at 44.1 kHz. The baselines cost next to nothing, and are lines."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, system in enumerate(in_domain.means[UNSEEN_RATE]):
        value, label = _si_sdr(in_domain, UNSEEN_RATE, system), system.replace("$", r"\$")
        if system in costs:
            axes.plot(costs[system]["gmacs"], value, "osD^vP"[index % 6], color=f"C{index}", label=label)
        else:
            axes.axhline(value, linestyle="--", linewidth=1, color=f"C{index}", label=label)
    axes.set_xlim(0, 1.1 * max(cost["gmacs"] for cost in costs.values()))
    axes.set(xlabel="GMACs for 2 s at 16 kHz", ylabel=f"SI-SDR at {_khz(UNSEEN_RATE)} (dB)")
    figure.legend(loc="outside right upper", frameon=False)
    return figure
