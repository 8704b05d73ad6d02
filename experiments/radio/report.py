"""Every radio table and figure, in one folder."""

import functools
from collections.abc import Collection
from pathlib import Path

import enhancer
from enhancer.saved.locate import bundled_names
from experiments.radio import link, paper_figures, unseen
from signal_core.errors import InputError

SECTIONS = ("kinds", "hard_cases", "received", "curves", "link", "paper")


def write_report(
    folder: Path,
    model: str = "em",
    sections: Collection[str] = SECTIONS,
    signals: int = 32,
    seed: int = 0,
    runs: Path | None = None,
    train_steps: int = 0,
    background: str = "",
) -> None:
    """Writes and prints SECTION.md for each section, and draws the figures.

    Args:
      signals: How many signals make one mean. The hard cases and the curves use a quarter as many, and the
        paper's datasets, which mix many kinds, four times as many.
      runs: A folder with a FracFusion workdir for each name in `paper_figures.RUNS`.
      train_steps: Trains those first, for this many steps.
      background: A noise recording for the paper's datasets.
    """
    if unknown := set(sections) - set(SECTIONS):
        raise InputError(
            f"unknown section {', '.join(sorted(unknown))}; expected some of {', '.join(SECTIONS)}"
        )
    if train_steps and runs is None:
        raise InputError("training needs a folder for the runs")
    loaded = enhancer.load(model)
    if loaded.policy.audible:
        raise InputError(f"{model} is a speech model, not a radio model")
    if (with_iq := {"hard_cases", "received"} & set(sections)) and not loaded.spec.complex_input:
        raise InputError(f"{model} takes no IQ input, so leave out the section {min(with_iq)}")
    label = model if model in bundled_names() else loaded.saved.architecture
    apply = functools.partial(loaded, sample_rate=None)
    folder.mkdir(parents=True, exist_ok=True)
    if runs and train_steps:
        paper_figures.train_runs(runs, train_steps, background)
    trained = paper_figures.open_runs(runs) if runs else {}

    few = max(signals // 4, 1)
    tables = {
        "kinds": lambda: unseen.kinds_table(label, apply, signals, seed),
        "hard_cases": lambda: unseen.hard_cases_table(label, apply, few, seed),
        "received": lambda: unseen.received_table(apply, signals, seed),
        "link": lambda: link.link_table(label, apply, signals, seed),
        "paper": lambda: paper_figures.paper_tables(
            {label: apply}, trained, 4 * signals, seed, background, folder
        ),
    }
    for section in sections:
        if section == "curves":
            unseen.plot_curves(label, apply, few, seed, folder / "snr_curves.png")
        else:
            table = tables[section]()
            (folder / f"{section}.md").write_text(table, "utf-8")
            print(table, flush=True)
