"""The project's speed and memory targets, as ratios between the rows of one run."""

import math
from collections.abc import Sequence
from typing import Any

from experiments.benchmarks.plan import Plan
from experiments.benchmarks.timing import Row

_RATE = 16_000


def figure(rows: Sequence[Row], name: str, **wanted: Any) -> float:
    """`name` in the first row that matches, or NaN if that was not measured."""
    matching = (row for row in rows if name in row and all(row.get(k) == v for k, v in wanted.items()))
    return next((float(row[name]) for row in matching), math.nan)


def add_shares_of_ceiling(rows: Sequence[Row]) -> None:
    """Counts only the input's own samples, so work on overlap and padding lowers the share."""
    ceiling = figure(rows, "gflops", section="ceiling")
    for row in rows:
        if row["section"] == "size":
            rtf = figure(rows, "rtf", section="python", subject=row["subject"], case="60 s")
            gflops = float(row["flops_per_sample"]) * _RATE / rtf / 1e9
            derived = {"gflops": gflops, "ceiling_share": gflops / ceiling}
            row.update({name: value for name, value in derived.items() if not math.isnan(value)})


def targets(rows: Sequence[Row], model: str | None, config: str | None, plan: Plan) -> list[dict]:
    """Those that this run measured, for the first model and config."""
    found = []

    def add(name: str, value: float, bound: float, at_least: bool = False) -> None:
        if not math.isnan(value):
            met = value >= bound if at_least else value <= bound
            limit = f"{'at least' if at_least else 'at most'} {bound:g}"
            found.append({"name": name, "value": value, "target": limit, "met": met})

    def ours(section: str, case: str, name: str) -> float:
        return figure(rows, name, section=section, subject=model, case=case)

    warm = ours("python", "60 s", "rtf")
    peers = [row for row in rows if row["section"] == "peers"]
    for peer in dict.fromkeys(row["subject"] for row in peers):
        fastest = min(float(row["rtf"]) for row in peers if row["subject"] == peer)
        add(f"Warm speed on 60 s, over {peer}'s", fastest / warm, 2, at_least=True)
    long_file = ours("command", "long file", "rtf")
    add(f"The command on {plan.long_minutes:g} minutes, over the warm time", long_file / warm, 1.3)
    working = ours("command", "folder, second launch", "seconds") - ours("command", "1 s", "seconds")
    audio_seconds = ours("command", "folder, second launch", "audio_seconds")
    add("The command on the short files less start-up, over the warm time", working / audio_seconds / warm, 2)

    launch = ours("command", "10 s, second launch", "seconds")
    add("The command on 10 s, second launch (s)", launch, 1.5)
    importing = figure(rows, "seconds", section="command", subject="JAX")
    add("First launch, over importing JAX", ours("command", "10 s, first launch", "seconds") / importing, 3)
    add("Second launch, over importing JAX", launch / importing, 1.25)
    for row in (row for row in rows if row.get("case") == "stream.push"):
        add(
            f"A live hop's 99th percentile over its median: {row['subject']}",
            float(row["worst_us"]) / float(row["median_us"]),
            2,
        )
        for peer in plan.peer_steps:
            theirs = figure(rows, "median_us", section="streaming", subject=peer)
            add(f"A live hop of {row['subject']}, over {peer}'s", float(row["median_us"]) / theirs, 0.5)
    add("Programs compiled for a new length", ours("command", "a new length", "compiled"), 0)
    add("48 kHz stereo, over 16 kHz mono", ours("python", "60 s, 48 kHz stereo", "rtf") / warm, 2.5)
    training = figure(rows, "audio_seconds_per_second", section="train", subject=config, case="with input")
    add("Training with input (audio-seconds a second)", training, 75, at_least=True)
    for row in (row for row in rows if "peer" in row):
        # The absolute targets were set against a peer that launched in 1.1 s and trained at 26.
        if row["section"] == "command":
            add(
                f"Second launch, over {row['subject']}'s", launch / float(row["seconds"]), round(1.5 / 1.1, 2)
            )
        else:
            ratio = training / float(row["audio_seconds_per_second"])
            add(f"Training speed, over {row['subject']}'s", ratio, round(75 / 26, 2), at_least=True)

    shorter, longer = (f"{seconds / 60:g} minutes" for seconds in plan.memory_seconds)
    peak = ours("memory", "longer", "peak_mb")
    add(f"Peak memory on {longer} (MB)", peak, 800)
    add(f"Peak memory on {longer}, over {shorter}", peak / ours("memory", "shorter", "peak_mb"), 1.15)
    for row in (row for row in rows if row["section"] == "gpu" and "busy" in row):
        add(f"Share of time that the GPU is busy: {row['case']}", float(row["busy"]), 0.9, at_least=True)
    return found
