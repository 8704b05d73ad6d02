"""A user's own recordings as a run of the trainer, and what that run gained."""

import dataclasses
import json
from pathlib import Path
from typing import Any, cast

from ml_collections import ConfigDict

from data_pipelines.speech.recipe import Recipe
from enhancer import registry
from enhancer.engine.policy import policy_of
from enhancer.saved.locate import open_model
from enhancer.saved.model_file import Provenance, read_model_file
from experiments.configs import fracfusion_fast
from experiments.tables import markdown_table
from experiments.training.workdir import METRICS_FILE, Workdir
from signal_core.errors import InputError

_SPEECH_SECONDS = 3.0
_RADIO_SAMPLES = 1 << 16
_VALIDATIONS = 8
_LABELS = {"pesq": "PESQ", "stoi": "STOI", "si_sdr": "SI-SDR", "snr": "SNR", "loss": "Loss"}


@dataclasses.dataclass(frozen=True)
class Recordings:
    """Folders: `clean` and `noisy`; `speech` and `noise`; or `noise` and a `corpus` to take speech from."""

    clean: str = ""
    noisy: str = ""
    speech: str = ""
    noise: str = ""
    corpus: str = ""

    def data(self) -> dict[str, Any]:
        """Their part of `config.data`."""
        given = {name for name, folder in dataclasses.asdict(self).items() if folder}
        if given == {"clean", "noisy"}:
            return {"kind": "pairs", "root": self.clean, "noisy_root": self.noisy}
        if given not in ({"speech", "noise"}, {"corpus", "noise"}):
            raise InputError(
                "give --clean_dir and --noisy_dir, or --noise_dir and one of --speech_dir and --corpus"
            )
        root, layout = (self.speech, "folder") if self.speech else _speech_of(Path(self.corpus).expanduser())
        return {"kind": "mixture", "root": str(root), "noise_root": self.noise, "layout": f"{layout}+folder"}


def _speech_of(corpus: Path) -> tuple[Path, str]:
    if (corpus / "train/speech").is_dir():
        return corpus, "corpus"
    if (corpus / "LibriSpeech").is_dir():
        return corpus / "LibriSpeech", "librispeech"
    if (corpus / "clean_trainset_28spk_wav").is_dir():
        return corpus / "clean_trainset_28spk_wav", "folder"
    raise InputError(
        f"{corpus}: expected what experiments.download leaves, or train/speech and valid/speech; "
        "for any other folder of clean speech, use --speech_dir"
    )


def config_for(model: str, recordings: Recordings, steps: int, learning_rate: float) -> ConfigDict:
    """The model keeps the loss that made it, and is validated on the held-out recordings as they are."""
    data, saved = recordings.data(), open_model(model)
    spec = registry.build(saved.architecture, saved.config).spec
    config = fracfusion_fast.get_config()
    config.update(init_from=model, steps=steps, checkpoint_every=-(-steps // _VALIDATIONS))
    config.optimizer.update(learning_rate=learning_rate, warmup_steps=min(steps // 10, 50), ema_decay=0.98)
    made_by = _main_run(saved.provenance)
    config.loss = ConfigDict(cast(dict, made_by.get("loss", config.loss.to_dict())))
    config.validation.update(examples=64, metrics=("pesq", "stoi", "si_sdr"))
    made_of = cast(dict, made_by.get("data", {}))
    rate = made_of.get("sample_rates", [16_000])[0]
    seconds = _SPEECH_SECONDS if spec.any_length else spec.samples(spec.chunk, rate) / rate
    if not policy_of(spec).audible:
        seconds = (_RADIO_SAMPLES if spec.any_length else spec.chunk) / rate
        config.validation.update(metrics=("snr",), best="snr", batch_size=4)
    if data["kind"] == "mixture":
        augmentation = made_of.get("augmentation", {}) | {"synthetic_noise_share": 0.25}
        data |= {
            "snr_db": made_of.get("snr_db", config.data.snr_db),
            "augment": policy_of(spec).audible,
            "augmentation": dataclasses.asdict(Recipe.of(augmentation)),
        }
        config.validation.data = ConfigDict({"augment": False})
    config.data = ConfigDict(data | {"sample_rates": (rate,), "seconds": seconds})
    return config


def _main_run(provenance: Provenance) -> Provenance:
    """The latest run that trained the whole network."""
    while provenance.get("train_only") and "started_from" in provenance:
        provenance = provenance["started_from"]
    return provenance


def report(workdir: str | Path) -> str:
    """The scores of the noisy input, the starting model and the result."""
    folder = Workdir(workdir)
    best = read_model_file(folder.model_file).provenance["steps"]
    rows = map(json.loads, (folder.path / METRICS_FILE).read_text().splitlines())
    scores = {row["step"]: row for row in rows if row["split"] == "valid"}
    start, step = scores[0], best or max(scores)
    table = {
        "Noisy input": {name.removeprefix("input_"): start[name] for name in start if "input_" in name},
        "Starting model": start,
        f"Fine-tuned, step {step}": scores[step],
    }
    names = [name for name in _LABELS if name in start]
    header = ["", *(_LABELS[name] for name in names)]
    cells = [
        [label, *("" if row.get(name) is None else f"{row[name]:.3f}" for name in names)]
        for label, row in table.items()
    ]
    verdict = "the fine-tuned weights" if best else "the starting model, since no step did better"
    return (
        f"On your held-out recordings:\n\n{markdown_table([header, *cells])}\n"
        f"{folder.model_file} holds {verdict}."
    )
