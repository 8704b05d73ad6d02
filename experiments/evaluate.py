"""Scores models, or folders of enhanced files, beside the noisy input and a 60 Hz high-pass.

python -m experiments.evaluate --model=speech --clean_dir=DIR --noisy_dir=DIR --output_dir=DIR
"""

from absl import flags

from experiments import script
from experiments.evaluation.scoring import COLUMNS

_MODELS = flags.DEFINE_multi_string(
    "model",
    [],
    "[LABEL=]NAME|PATH of a model, or none. Repeat it, or use commas, for several. "
    "The default is speech, unless there is an --enhanced_dir.",
)
_ENHANCED = flags.DEFINE_multi_string(
    "enhanced_dir", [], "[LABEL=]DIR of another tool's output. May be repeated."
)
_CLEAN = flags.DEFINE_string("clean_dir", None, "The references. Without them only DNSMOS is scored.")
_NOISY = flags.DEFINE_string("noisy_dir", None, "The noisy recordings.", required=True)
_OUTPUT = flags.DEFINE_string("output_dir", None, "Where the scores, tables and report go.", required=True)
_METRICS = flags.DEFINE_list(
    "metrics", None, f"Any of {', '.join(COLUMNS)}; or reference (all but DNSMOS, the default), dnsmos, all."
)
_RATES = flags.DEFINE_list("sample_rate", [], "Resample to this first. Several rates get a subfolder each.")
_CONDITIONS = flags.DEFINE_string(
    "conditions", None, "A table with a column file, and one for each condition."
)
_FIT = flags.DEFINE_bool("fit_lengths", False, "Pad or cut files at the end to the reference's length.")
_WORKERS = flags.DEFINE_integer(
    "workers", None, "Scoring processes. The default is one a core.", lower_bound=1
)
flags.register_validator(
    _RATES, lambda rates: all(map(str.isdecimal, rates)), "expected whole numbers of hertz"
)


def main() -> None:
    from experiments.evaluation import evaluate, evaluate_rates
    from experiments.evaluation.systems import open_systems

    arguments = (open_systems(_MODELS.value, _ENHANCED.value), _NOISY.value, _CLEAN.value, _OUTPUT.value)
    options: dict = {
        "metrics": _METRICS.value,
        "conditions": _CONDITIONS.value,
        "fit_lengths": _FIT.value,
        "workers": _WORKERS.value,
    }
    rates = [int(rate) for rate in _RATES.value]
    if len(rates) > 1:
        for rate, result in evaluate_rates(*arguments, sample_rates=rates, **options).items():
            print(f"{rate} Hz\n\n{result.markdown()}")
    else:
        print(evaluate(*arguments, sample_rate=rates[0] if rates else None, **options).markdown())
    print(f"The results are in {_OUTPUT.value}")


if __name__ == "__main__":
    script.run(main)
