"""The recordings and models that are timed."""

import itertools
from pathlib import Path

import jax
import numpy as np
import soundfile

from data_pipelines.speech.synthetic import utterances
from enhancer import registry
from enhancer.engine.policy import policy_of
from enhancer.saved.locate import bundled_names, open_model
from enhancer.saved.model_file import SavedModel, as_params, write_model_file
from experiments.benchmarks.training import load_config
from experiments.evaluation.clips import pair_files
from experiments.training import settings
from signal_core.audio_io import write_audio
from signal_core.audio_io.resample import resample

RATE = 16_000
_CLIP_SECONDS = 2.5  # The mean of the VoiceBank+DEMAND test set.


def prepare(folder: str, models: list[str], test_set: str | None, clips: int, lengths: list[float]) -> dict:
    return {
        "models": _describe_models(folder, models),
        "clips": _write_audio(folder, test_set, clips, lengths),
    }


def _write_audio(folder: str, test_set: str | None, clips: int, lengths: list[float]) -> dict:
    """Writes `clips` pairs, SECONDS.wav for each of `lengths`, and stereo.wav."""
    root = Path(folder)
    pairs = _read_pairs(Path(test_set), clips) if test_set else _made_pairs(clips)
    for index, pair in enumerate(pairs):
        for side, audio in zip(("clean", "noisy"), pair, strict=True):
            write_audio(root / side / f"{index:05}.wav", audio, RATE)
    speech = np.concatenate([noisy for _, noisy in pairs])
    minute = np.resize(speech, 60 * RATE)
    for seconds in lengths:
        with soundfile.SoundFile(root / f"{seconds:g}.wav", "w", RATE, 1, "PCM_16") as file:
            for start in range(0, round(seconds * RATE), len(minute)):
                file.write(minute[: round(seconds * RATE) - start])
    # The channels differ, because identical ones would be enhanced only once.
    write_audio(
        root / "stereo.wav", resample(np.stack([minute, np.roll(minute, RATE)], 1), RATE, 48_000), 48_000
    )
    return {"files": len(pairs), "seconds": len(speech) / RATE}


def _read_pairs(root: Path, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    clips = pair_files({side: root / side for side in ("clean", "noisy")})[:count]
    versions = (clip.read(RATE)[0] for clip in clips)
    return [(version["clean"][:, 0], version["noisy"][:, 0]) for version in versions]


def _made_pairs(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    voices = [np.asarray(audio) for _, audio in itertools.islice(utterances(0, RATE), 8)]
    pairs = []
    for voice in itertools.islice(itertools.cycle(voices), count):
        clean = np.resize(0.05 * voice / voice.std(), round(random.uniform(0.5, 1.5) * _CLIP_SECONDS * RATE))
        pairs.append((clean, clean + 0.015 * random.standard_normal(len(clean))))
    return pairs


def _describe_models(folder: str, models: list[str]) -> list[dict]:
    """Each model's label, location and domain. A config stands for its network with untrained weights."""
    described: list[dict] = []
    for index, word in enumerate(models or sorted(bundled_names(), key=lambda name: name != "speech")):
        label, location = Path(word).stem, word
        if word.partition(":")[0].endswith(".py"):
            label, location = (
                f"{Path(word).name.replace('.py', '')} (untrained)",
                f"{folder}/model{index}.safetensors",
            )
            write_model_file(location, _untrained(word))
        saved = open_model(location)
        spec = registry.build(saved.architecture, saved.config).spec
        described.append(
            {
                "label": word if any(label == other["label"] for other in described) else label,
                "location": location,
                "speech": policy_of(spec).audible,
                "causal": spec.causal,
                "exportable": spec.onnx_obstacle is None,
            }
        )
    return described


def _untrained(config_file: str) -> SavedModel:
    config = load_config([config_file])
    model = settings.as_json(config)["model"]
    module = registry.build(config.architecture, model)
    waveform = np.zeros((1, module.spec.samples(module.spec.chunk, RATE)), np.float32)
    variables = jax.jit(module.init, static_argnums=2)(jax.random.key(0), waveform, RATE)
    return SavedModel(config.architecture, model, jax.device_get(as_params(variables)), {})
