"""`audioanom classify`: a CSV row for each stretch of each file."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from audioanom.commands.batch import Batch, cell, listed_files
from audioanom.errors import AudioanomError
from audioanom.inference.classifier import Classifier
from audioanom.inference.model_file import load_every_scene


def classify(model: Path, paths: Sequence[Path], channel: int | None) -> None:
    classifier = load_every_scene(model)
    if not isinstance(classifier, Classifier):
        raise AudioanomError(f"{model} is a detector; classify needs a classifier")
    if classifier.settings.synthetic:
        print("This model was trained on synthetic speech.", file=sys.stderr)
    batch = Batch(listed_files(paths), lambda file: classifier.classify(file, channel=channel))
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["file", "start_s", "end_s", "label", "probability"])
    for file, diagnoses in batch:
        rows.writerows(
            [
                cell(file),
                f"{one.start_s:.3f}",
                f"{one.end_s:.3f}",
                one.label,
                f"{one.probability:.4f}",
            ]
            for one in diagnoses
        )
    batch.require_all("classified")
