"""Which extras each script needs, so that a missing package gets one line that says what to install."""

import sys
from types import TracebackType

_EXTRAS = {
    **dict.fromkeys(("train", "fine_tune", "download", "radio_pairs"), "train"),
    **dict.fromkeys(("fno_paper.search", "fno_paper.speed"), "train"),
    **dict.fromkeys(("ablation", "radio_report", "fno_paper.report"), "train,eval"),
    **dict.fromkeys(("evaluate", "mix_test_set"), "eval"),
    **{"word_error_rate": "wer", "export": "onnx", "benchmark": "train,eval,onnx"},
}


def name_the_extra_on_failure() -> None:
    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        script = getattr(sys.modules["__main__"].__spec__, "name", "")
        if isinstance(error, ModuleNotFoundError) and (
            extra := _EXTRAS.get(script.removeprefix("experiments."))
        ):
            print(
                f"error: {script} needs {error.name}: pip install 'fracfusion-jax[{extra}]'", file=sys.stderr
            )
        else:
            report(kind, error, traceback)

    sys.excepthook = hook
