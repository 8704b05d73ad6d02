"""Whether enhancement helps a speech recogniser: word error rates against transcripts."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from tqdm import tqdm

from experiments.evaluation.clips import CLEAN, NOISY, Audio, pair_files, survey
from experiments.evaluation.summary import bootstrap_means
from experiments.evaluation.systems import System, check_labels, render
from experiments.evaluation.transcripts import read_transcripts
from signal_core.errors import InputError
from signal_core.metrics.checks import SPEECH_RATE

_WHISPER_SECONDS = 30


class Recogniser(Protocol):
    def transcribe(self, clips: Sequence[Audio]) -> list[str]:
        """The text of each 16 kHz clip."""

    def normalise(self, text: str) -> str:
        """`text` without the case, punctuation and spelling that should not count as errors."""


class Whisper:
    """A multilingual Whisper model from the Hugging Face hub or a folder, decoding English greedily."""

    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("jiwer", "torch", "transformers"))):
            raise InputError("this needs jiwer, torch and transformers: pip install 'fracfusion-jax[wer]'")
        import transformers

        transformers.logging.set_verbosity_error()
        self._processor = transformers.WhisperProcessor.from_pretrained(name)
        self._model = transformers.WhisperForConditionalGeneration.from_pretrained(name, use_safetensors=True)

    def normalise(self, text: str) -> str:
        return self._processor.tokenizer.normalize(text)

    def transcribe(self, clips: Sequence[Audio]) -> list[str]:
        if max(map(len, clips)) > _WHISPER_SECONDS * SPEECH_RATE:
            raise InputError(f"longer than the {_WHISPER_SECONDS} s that Whisper hears")
        mono = [clip.mean(axis=1) for clip in clips]
        features = self._processor(
            mono, sampling_rate=SPEECH_RATE, return_tensors="pt", return_attention_mask=True
        )
        tokens = self._model.generate(**features, language="en", task="transcribe", num_beams=1)
        return self._processor.batch_decode(tokens, skip_special_tokens=True)


def word_error_rates(
    systems: Mapping[str, System],
    recogniser: Recogniser,
    transcripts: Path,
    noisy_dir: Path,
    clean_dir: Path | None = None,
) -> dict:
    """Each system's errors over all words, and its change from the noisy input with a paired 95% interval."""
    import jiwer

    check_labels(systems)
    folders = {CLEAN: clean_dir, NOISY: noisy_dir, **systems}
    clips = pair_files({role: path for role, path in folders.items() if isinstance(path, Path)})
    texts = read_transcripts(transcripts, [clip.name for clip in clips])
    data = survey(clips, fit_lengths=False)
    heard, counts = {}, []
    for clip in tqdm(clips, "Transcribing", unit="file", mininterval=2):
        versions, _ = render(clip, systems, SPEECH_RATE)
        try:
            hypotheses = list(map(recogniser.normalise, recogniser.transcribe(list(versions.values()))))
        except InputError as error:
            raise InputError(f"{clip.name}: {error}") from error
        truth = recogniser.normalise(texts[clip.name])
        edits = (jiwer.process_words(truth, hypothesis) for hypothesis in hypotheses)
        counts.append([len(truth.split()), *(e.substitutions + e.deletions + e.insertions for e in edits)])
        heard[clip.name] = {"transcript": truth, "systems": dict(zip(versions, hypotheses, strict=True))}

    table, labels = np.array(counts, float), list(versions)
    if not table[:, 0].any():
        raise InputError(f"{transcripts}: the transcripts hold no words")
    rates = table[:, 1:].sum(axis=0) / table[:, 0].sum()
    resampled = bootstrap_means(table)
    resampled = resampled[resampled[:, 0] > 0]
    noisy = labels.index(NOISY)
    changes = (resampled[:, 1:] - resampled[:, [1 + noisy]]) / resampled[:, :1]
    return {
        "systems": {
            label: {"wer": rate, "change": rate - rates[noisy], "change_ci95": interval}
            for label, rate, interval in zip(
                labels, rates.tolist(), np.percentile(changes, (2.5, 97.5), axis=0).T.tolist(), strict=True
            )
        },
        "words": int(table[:, 0].sum()),
        "data": data,
        "clips": heard,
    }
