"""Regenerates the FNO paper's Tables I-III and Figures 1-2 from any set of models.

python -m experiments.fno_paper.report --model=FNO=runs/fno --model=Wave-U-Net=runs/wave_u_net \\
    --clean_dir=DIR --noisy_dir=DIR --root=LIBRISPEECH --noise_root=DEMAND --output_dir=DIR
"""

from pathlib import Path
from typing import Any

from absl import flags

from experiments import script

_MODELS = flags.DEFINE_multi_string(
    "model", None, "[LABEL=]NAME|PATH of a model or a run. Repeat it.", required=True
)
_VARIANTS = flags.DEFINE_multi_string("variant", [], "Like --model, but for Table III and the figures alone.")
_CLEAN = flags.DEFINE_string("clean_dir", None, "The test set's references.", required=True)
_NOISY = flags.DEFINE_string("noisy_dir", None, "The test set's noisy files.", required=True)
_OUTPUT = flags.DEFINE_string("output_dir", None, "Where the tables and figures go.", required=True)
_ROOT = flags.DEFINE_string(
    "root", "", "The training corpus, for Table III and the figures. Else the test set."
)
_NOISE_ROOT = flags.DEFINE_string("noise_root", "", "The training noise, if it is not under --root.")
_LAYOUT = flags.DEFINE_string("layout", "librispeech+demand", "The corpus's data.layout.")
_MIXTURES = flags.DEFINE_integer("mixtures", 200, "How many validation mixtures to score.", lower_bound=1)
_EVERY = flags.DEFINE_integer("every", 1, "Table I scores each nth test file.", lower_bound=1)
_DNSMOS_EVERY = flags.DEFINE_integer("dnsmos_every", 1, "Table II scores each nth test file.", lower_bound=1)


def main() -> None:
    from experiments.evaluation.systems import open_systems
    from experiments.fno_paper.regenerate import report

    models: Any = open_systems(_MODELS.value, [])
    variants: Any = open_systems(_VARIANTS.value or ["none"], [])
    corpus = {holder.name: holder.value for holder in (_ROOT, _NOISE_ROOT, _LAYOUT)} if _ROOT.value else None
    folders = Path(_CLEAN.value), Path(_NOISY.value), Path(_OUTPUT.value)
    print(report(models, *folders, corpus, _MIXTURES.value, _EVERY.value, _DNSMOS_EVERY.value, variants))


if __name__ == "__main__":
    script.run(main)
