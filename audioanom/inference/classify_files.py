"""`audioanom classify`: a CSV row for each stretch of each file."""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from audioanom.audio.reading import audio_files
from audioanom.errors import AudioanomError
from audioanom.inference.classifier import Classifier
from audioanom.inference.model_file import load_model

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def classify_files(model: Path, paths: Sequence[Path]) -> None:
    """A file that cannot be classified is reported, and fails the command after the rest."""
    classifier = load_model(model)
    if not isinstance(classifier, Classifier):
        raise AudioanomError(f"{model} is a detector; classify needs a classifier")
    if classifier.settings.synthetic:
        print("This model was trained on synthetic speech.", file=sys.stderr)
    files = []
    for path in paths:
        if not (found := audio_files(path) if path.is_dir() else [path]):
            raise AudioanomError(f"{path} holds no audio files")
        files += found
    rows = csv.writer(sys.stdout, lineterminator="\n")
    rows.writerow(["file", "start_s", "end_s", "label", "probability"])
    failures = 0
    for file in tqdm(files, "Classifying", unit="file", leave=False, delay=1):
        try:
            diagnoses = classifier.classify(file)
        except AudioanomError as error:
            tqdm.write(f"audioanom: {error}", sys.stderr)
            failures += 1
            continue
        # With ./ it is the same path, and a spreadsheet does not run it.
        name = "./" * str(file).startswith(FORMULA_STARTS) + str(file)
        rows.writerows(
            [name, f"{row.start_s:.3f}", f"{row.end_s:.3f}", row.label, f"{row.probability:.4f}"]
            for row in diagnoses
        )
    if failures:
        raise AudioanomError(f"{failures} of {len(files)} files could not be classified")
