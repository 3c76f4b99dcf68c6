"""Which files a model trained on, known by their content, so that it is never tested on them."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from audioanom.data.annotations import LabelledFile
from audioanom.errors import inform

FINGERPRINT_DIGITS = 12  # hexadecimal: 100,000 files on each side collide once in 28,000 tests


def fingerprints(files: Iterable[LabelledFile]) -> list[str]:
    return sorted({_fingerprint(path) for path in {one.path for one in files}})


def not_trained_on(
    files: Sequence[LabelledFile], trained_on: Collection[str]
) -> list[LabelledFile]:
    known = set(trained_on)
    kept = [one for one in files if not (known and _fingerprint(one.path) in known)]
    if left_out := len(files) - len(kept):
        inform(f"{left_out} files are left out of the test, because the model trained on them.")
    return kept


def _fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:FINGERPRINT_DIGITS]
