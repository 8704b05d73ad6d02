"""The FNO paper's Tables I-III and Figures 1-2, from any set of models."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from enhancer.model import Model
from experiments.evaluation.outputs import write_text
from experiments.evaluation.scoring import choose_metrics
from experiments.fno_paper import exhibits, measurements
from experiments.tables import latex_table, markdown_table
from signal_core.atomic import atomic_path
from signal_core.errors import InputError


def report(
    models: Mapping[str, Model],
    clean_dir: Path,
    noisy_dir: Path,
    output_dir: Path,
    corpus: Mapping[str, str] | None = None,
    mixtures: int = 200,
    every: int = 1,
    dnsmos_every: int = 1,
    variants: Mapping[str, Model] | None = None,
) -> str:
    """Writes tables.md, tables.tex, figure_1.png, figure_2.png and measurements.json. Returns the first.

    Args:
      corpus: `root`, `noise_root` and `layout` of the training data. Table III and the figures are taken
        on `mixtures` mixtures of its validation split. Without it they use the test set.
      every, dnsmos_every: Score only each nth test file, for Table I and for Table II.
      variants: More models for Table III and the figures, if there is a `corpus`. A tabulated FNO of `models`
        joins them, computed at every sample.
    """
    if not models:
        raise InputError("there is no model to report on")
    if variants and not corpus:
        raise InputError("a variant is scored on the corpus's validation split, so it needs --root")
    # A missing package fails now, not in an hour.
    choose_metrics(["pesq", "estoi", "dnsmos"], has_reference=True)
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{output_dir}: {error.strerror}") from error
    costed = {**models, **measurements.untabulated(models), **(variants or {})} if corpus else models
    mixed = measurements.score_in_domain(costed, mixtures, **corpus) if corpus else None
    test = measurements.score(models, clean_dir, noisy_dir, ("si_sdr", "pesq", "estoi"), every)
    opinions = measurements.score(models, clean_dir, noisy_dir, ("dnsmos",), dnsmos_every)
    costs = {label: measurements.cost(model) for label, model in costed.items()}
    in_domain, kind = (mixed, "validation mixtures") if mixed else (test, "test files")

    tables = {
        f"Table I: {test.files} test files": exhibits.table_1(test, costs),
        f"Table II: DNSMOS P.835 on {opinions.files} test files": exhibits.table_2(opinions),
        f"Table III: cost, and quality on {in_domain.files} {kind} at 16 kHz": exhibits.table_3(
            in_domain, costs
        ),
    }
    markdown = "\n".join(f"## {title}\n\n{markdown_table(rows)}" for title, rows in tables.items())
    write_text(output_dir / "tables.md", markdown)
    write_text(
        output_dir / "tables.tex",
        "\n".join(f"% {title}\n{latex_table(rows)}" for title, rows in tables.items()),
    )
    scores = {"test": test, "dnsmos": opinions, "in_domain": in_domain}
    record = {name: dataclasses.asdict(part) for name, part in scores.items()} | {"costs": costs}
    write_text(output_dir / "measurements.json", json.dumps(record, indent=2) + "\n")
    for number, figure in enumerate(
        (exhibits.figure_1(in_domain), exhibits.figure_2(in_domain, costs)), start=1
    ):
        figure.axes[0].set_title(f"{in_domain.files} {kind}", fontsize=10)
        with atomic_path(output_dir / f"figure_{number}.png") as partial:
            figure.savefig(partial, dpi=120)
    return markdown
