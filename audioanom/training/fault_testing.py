"""Testing a classifier of real-world faults, for both `fit` and `evaluate`."""

from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torchmetrics.functional.classification import binary_calibration_error
from tqdm import tqdm

from audioanom import run_folder
from audioanom.audio.faults import LABELS
from audioanom.data.fault_clips import FaultyClips
from audioanom.inference.classifier import Classifier
from audioanom.inference.fault_classifier import reported
from audioanom.nets import SPEECH_RATE
from audioanom.run_folder import Metrics
from audioanom.training import metrics
from audioanom.training.classifier_testing import EXAMPLES_PER_CLASS, write_confusions
from audioanom.training.trainer import leaving_cores_for


def run_test(classifier: Classifier, clips: FaultyClips, seed: int, folder: Path | None) -> Metrics:
    logits, truth = logits_and_truth(classifier, clips, "Testing")
    about: Metrics = {
        "data": clips.data.name,
        "task": "real-world faults",
        "model": classifier.settings.network.name,
        "backgrounds": ", ".join(path.name for path in clips.backgrounds) or "generated",
    }
    if folder:
        found = reported(logits.sigmoid().numpy())
        alone = truth.numpy() * (truth.numpy().sum(axis=1, keepdims=True) == 1)
        title = f"{run_folder.headline(about)}: clips with one label"
        write_confusions((alone.T @ found).astype(int), alone.sum(axis=0), LABELS, title, folder)
        _write_examples(found, alone, clips, folder / run_folder.EXAMPLES_FOLDER)
    return about | measure(logits, truth, clips, "test", seed)


def logits_and_truth(
    classifier: Classifier, clips: FaultyClips, doing: str
) -> tuple[Tensor, Tensor]:
    """Each is (clips, labels)."""
    loader = DataLoader(clips, clips.data.batch_size, num_workers=clips.data.workers)
    with leaving_cores_for(clips.data.workers):
        batches = [(classifier.logits(x), y.clone()) for x, y in tqdm(loader, doing, leave=False)]
    return torch.cat([logits for logits, _ in batches]), torch.cat([truth for _, truth in batches])


def measure(logits: Tensor, truth: Tensor, clips: FaultyClips, prefix: str, seed: int) -> Metrics:
    found, present = reported(logits.sigmoid().numpy()), truth.numpy() > 0
    speakers = np.array([clips.speaker(number) for number in range(len(clips))])
    groups = [speakers == speaker for speaker in np.unique(speakers)]
    columns = [[column[group] for group in groups] for column in (found, present)]
    low, high = metrics.interval(_macro_f1, columns, seed)
    alone, clean = present.sum(axis=1) == 1, present[:, 0]
    results = {
        "macro_f1": _macro_f1(found, present),
        "macro_f1_ci_low": low,
        "macro_f1_ci_high": high,
        "macro_f1_one_label": _macro_f1(found[alone], present[alone]),
        "clean_flagged": float(1 - found[clean, 0].mean()) if clean.any() else None,
        "calibration_error": binary_calibration_error(
            logits[:, 1:].sigmoid().flatten(), truth[:, 1:].flatten().long()
        ).item(),
        "clips": len(found),
        "speakers": len(groups),
    }
    for label, f1 in zip(LABELS, _f1(found, present).tolist(), strict=True):
        results[f"f1_by_class/{label}"] = f1
    return {f"{prefix}/{name}": value for name, value in results.items()}


def _f1(found: np.ndarray, present: np.ndarray) -> np.ndarray:
    return 2 * (found & present).sum(axis=0) / (found.sum(axis=0) + present.sum(axis=0)).clip(min=1)


def _macro_f1(found: np.ndarray, present: np.ndarray) -> float:
    return float(_f1(found, present).mean())


def _write_examples(found: np.ndarray, alone: np.ndarray, clips: FaultyClips, folder: Path) -> None:
    """The first clips with each label alone, whether the classifier was right or not."""
    folder.mkdir(exist_ok=True)
    mark = "" if clips.data.root else "synthetic-"
    for label, has_it in zip(LABELS, alone.T, strict=True):
        for count, number in enumerate(np.flatnonzero(has_it)[:EXAMPLES_PER_CLASS].tolist(), 1):
            called = "+".join(np.array(LABELS)[found[number]])
            path = folder / f"{mark}{label}-{count}-called-{called}.wav"
            soundfile.write(path, clips[number][0][:, 0].numpy(), SPEECH_RATE)
