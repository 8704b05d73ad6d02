"""Findings as SigMF annotations."""

from collections.abc import Mapping, Sequence
from typing import Any

from signal_core.survey.finding import Finding

_EXTENSION = {"name": "fracfusion", "version": "1.0.0", "optional": True}


def annotated(description: Mapping[str, Any], findings: Sequence[Finding]) -> dict[str, Any]:
    """`description` with `findings` among the annotations that it has."""
    fields = description["global"]
    extensions = [each for each in fields.get("core:extensions", []) if each != _EXTENSION]
    annotations = [*description["annotations"], *(_annotation(each, description) for each in findings)]
    return {
        **description,
        "global": {**fields, "core:extensions": [*extensions, _EXTENSION]},
        "annotations": sorted(annotations, key=lambda each: each.get("core:sample_start", 0)),
    }


def _annotation(finding: Finding, description: Mapping[str, Any]) -> dict[str, Any]:
    fields = description["global"]
    start, rate = finding.start + fields.get("core:offset", 0), float(fields.get("core:sample_rate") or 0)
    low, high = map(float, finding.band)
    annotation = {
        "core:sample_start": start,
        "core:sample_count": finding.stop - finding.start,
        "core:label": finding.kind,
        "core:generator": "fracfusion-jax",
        "core:comment": f"{low:.6g} to {high:.6g} cycles a sample",
    }
    if rate:
        begun = [each for each in description["captures"] if each.get("core:sample_start", 0) <= start]
        centre = begun[-1].get("core:frequency", 0) if begun else 0
        annotation |= {
            "core:freq_lower_edge": centre + low * rate,
            "core:freq_upper_edge": centre + high * rate,
        }
    if finding.kind == "chirp":
        chirp_rate, unit = (
            float(finding.rate) * (rate or 1) ** 2,
            "Hz/s" if rate else "cycles a sample per sample",
        )
        annotation |= {
            "core:comment": f"{chirp_rate:.6g} {unit}, fractional order {finding.order:.5f}",
            "fracfusion:chirp_rate": chirp_rate,
            "fracfusion:order": finding.order,
        }
    if int(fields.get("core:num_channels", 1)) > 1:
        annotation["fracfusion:channel"] = finding.channel
    return annotation
