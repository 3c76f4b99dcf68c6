"""Testing a classifier on every utterance in all five ways, for both `fit` and `evaluate`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch.utils.data import DataLoader
from torchmetrics.functional.classification import multiclass_confusion_matrix
from tqdm import tqdm

from audioanom import run_folder
from audioanom.audio.distortions import LABELS
from audioanom.config_data import SpeechData
from audioanom.data.speech_clips import DistortedClips
from audioanom.inference.classifier import Classifier
from audioanom.nets import SPEECH_RATE
from audioanom.report import plots
from audioanom.run_folder import Metrics
from audioanom.training import metrics

EXAMPLES_PER_CLASS = 3


def snr_text(data: SpeechData) -> str:
    low, high = data.snr_range
    return f"{low:g}" if low == high else f"{low:g}to{high:g}"


def run_test(
    classifier: Classifier, clips: DistortedClips, seed: int, folder: Path | None
) -> Metrics:
    predicted = predict(classifier, clips, "Testing")
    condition = f"{clips.data.mixing} at {snr_text(clips.data)} dB"
    about: Metrics = {
        "data": clips.data.name,
        "task": condition,
        "model": classifier.settings.network.name,
    }
    if folder:
        true = torch.arange(len(LABELS)).expand_as(predicted).flatten()
        counts = multiclass_confusion_matrix(predicted.flatten(), true, len(LABELS)).numpy()
        write_confusions(counts, counts.sum(axis=1), LABELS, run_folder.headline(about), folder)
        _write_examples(predicted, clips, folder / run_folder.EXAMPLES_FOLDER)
    return about | measure(predicted, clips, "test", seed)


def predict(classifier: Classifier, clips: DistortedClips, doing: str) -> torch.Tensor:
    """The predicted label for each (utterance, true label)."""
    batches = tqdm(DataLoader(clips, clips.data.batch_size), doing, leave=False)
    predicted = [classifier.probabilities(audio).argmax(dim=1) for audio, _ in batches]
    return torch.cat(predicted).view(-1, len(LABELS))


def measure(predicted: torch.Tensor, clips: DistortedClips, prefix: str, seed: int) -> Metrics:
    right = predicted.numpy() == np.arange(len(LABELS))
    speakers = np.array([speech.utterance.speaker for speech in clips.speech])
    by_speaker = [right[speakers == speaker] for speaker in np.unique(speakers)]
    low, high = metrics.interval(lambda drawn: drawn.mean(), [by_speaker], seed)
    results = {
        "accuracy": float(right.mean()),
        "accuracy_ci_low": low,
        "accuracy_ci_high": high,
        "clips": right.size,
        "speakers": len(by_speaker),
    }
    for label, accuracy in zip(LABELS, right.mean(axis=0).tolist(), strict=True):
        results[f"accuracy_by_class/{label}"] = accuracy
    return {f"{prefix}/{name}": value for name, value in results.items()}


def write_confusions(
    counts: np.ndarray, totals: np.ndarray, labels: Sequence[str], title: str, folder: Path
) -> None:
    plots.confusions(counts, totals, labels, title, folder / run_folder.CONFUSION_PLOT)
    with (folder / run_folder.CONFUSION_TABLE).open("w", newline="") as file:
        rows = ([label, *row] for label, row in zip(labels, counts, strict=True))
        csv.writer(file).writerows([["true \\ predicted", *labels], *rows])


def _write_examples(predicted: torch.Tensor, clips: DistortedClips, folder: Path) -> None:
    """Utterances spread over the test set, whether the classifier was right or not."""
    folder.mkdir(exist_ok=True)
    utterances = np.unique(np.linspace(0, len(predicted) - 1, EXAMPLES_PER_CLASS).astype(int))
    mark = "" if clips.data.root else "synthetic-"
    for count, utterance in enumerate(utterances.tolist(), start=1):
        for index, label in enumerate(LABELS):
            audio, _ = clips[utterance * len(LABELS) + index]
            name = f"{mark}{label}-{count}-called-{LABELS[predicted[utterance, index]]}.wav"
            soundfile.write(folder / name, (audio * 32768).short().numpy(), SPEECH_RATE)
