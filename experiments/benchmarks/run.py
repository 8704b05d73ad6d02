"""A benchmark run from start to finish, and its report."""

import json
import platform
import tempfile
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmarks import process
from experiments.benchmarks.plan import Bench, Plan
from experiments.benchmarks.sections import SECTIONS, SHORT_LENGTHS, config_label
from experiments.benchmarks.targets import add_shares_of_ceiling, targets
from experiments.evaluation.outputs import write_text
from experiments.evaluation.summary import package_versions
from experiments.tables import markdown_table
from signal_core.errors import InputError
from signal_core.parallel import core_count

_HEADINGS = {
    "subject": "Subject",
    "case": "Case",
    "data": "Data",
    "parameters": "Parameters",
    "flops_per_sample": "Operations a sample",
    "audio_seconds": "Audio (s)",
    "first_seconds": "First call (s)",
    "seconds": "Time (s)",
    "cpu_seconds": "CPU (s)",
    "rtf": "Real-time factor",
    "hop_ms": "Hop (ms)",
    "median_us": "Median (µs)",
    "worst_us": "99th percentile (µs)",
    "gflops": "GFLOP/s",
    "ceiling_share": "Share of ceiling",
    "examples_per_second": "Examples a second",
    "audio_seconds_per_second": "Audio-seconds a second",
    "busy": "Device busy",
    "agreement_db": "Agreement with the CPU (dB)",
    "compiled": "Programs compiled",
    "peak_mb": "Peak (MB)",
}
_NEED_NO_MODEL = {"ceiling", "peers", "train", "evaluation", "extras"}


def benchmark(plan: Plan, sections: Sequence[str] = tuple(SECTIONS), output_dir: Path | None = None) -> dict:
    """Runs `sections`. After each, it rewrites benchmark.json and benchmark.md in `output_dir`."""
    if not sections or set(sections) - set(SECTIONS):
        raise InputError(f"the sections are {', '.join(SECTIONS)}, not {', '.join(sections) or 'none'}")
    if output_dir is not None:
        output_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        bench = _prepare(plan, sections, Path(folder))
        for name in (name for name in SECTIONS if name in sections):
            bench.section = name
            SECTIONS[name](bench)
            results = _results(bench)
            if output_dir is not None:
                write_text(output_dir / "benchmark.json", json.dumps(results, indent=2) + "\n")
                write_text(output_dir / "benchmark.md", markdown(results))
    return results


def _prepare(plan: Plan, sections: Sequence[str], folder: Path) -> Bench:
    bench = Bench(plan, folder)
    lengths = [
        *SHORT_LENGTHS,
        *([plan.long_seconds] if "command" in sections else []),
        *(plan.memory_seconds if "memory" in sections else []),
    ]
    clips = plan.clips if {"command", "evaluation"} & set(sections) else min(plan.clips, 30)
    try:
        prepared, _ = process.call(
            "inputs:prepare",
            bench.on_cpu,
            folder=folder,
            models=plan.models,
            test_set=plan.test_set,
            clips=clips,
            lengths=lengths,
        )
    except process.Failed as failure:
        raise InputError(f"cannot prepare the inputs ({failure})") from failure
    bench.models, bench.clips = prepared["models"], prepared["clips"]
    if not bench.models and set(sections) - _NEED_NO_MODEL:
        raise InputError("no model is bundled, and none was given")
    return bench


def _results(bench: Bench) -> dict:
    add_shares_of_ceiling(bench.rows)
    model = next((model["label"] for model in bench.models), None)
    config = next(map(config_label, bench.plan.configs), None)
    return {
        "machine": {"platform": platform.platform(), "cores": core_count()},
        "versions": package_versions(),
        "clips": bench.clips | {"source": "recorded" if bench.plan.test_set else "generated"},
        "targets": targets(bench.rows, model, config, bench.plan),
        "rows": bench.rows,
        "extras": bench.extras,
        "notes": bench.notes,
        "failures": bench.failures,
    }


def markdown(results: dict) -> str:
    machine = results["machine"]
    parts = [
        f"# Benchmark\n\n{machine['cores']} cores, {machine['platform']}, JAX {results['versions']['jax']}.\n"
    ]
    if results["targets"]:
        body = [
            [t["name"], _cell(t["value"]), t["target"], "yes" if t["met"] else "NO"]
            for t in results["targets"]
        ]
        parts += ["## Targets\n", markdown_table([["Measure", "Found", "Target", "Met"], *body])]
    for section in SECTIONS:
        if rows := [row for row in results["rows"] if row["section"] == section]:
            names = [name for name in _HEADINGS if any(name in row for row in rows)]
            body = [[_cell(row.get(name, "")) for name in names] for row in rows]
            parts += [f"## {section}\n", markdown_table([[_HEADINGS[name] for name in names], *body])]
    parts += [f"## {label}\n\n{text.strip()}\n" for label, text in results["extras"].items()]
    parts += [f"{note}\n" for note in results["notes"]]
    parts += [f"Failed: {failure}\n" for failure in results["failures"]]
    return "\n".join(parts)


def _cell(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
