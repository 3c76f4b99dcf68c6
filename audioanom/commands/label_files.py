"""`--labels`: one file of Audacity labels, or one Raven table, for each recording."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from audioanom.commands.event_formats import RAVEN_COLUMNS
from audioanom.commands.outputs import Kind
from audioanom.errors import AudioanomError

SUFFIXES = {"audacity": ".txt", "raven": ".Table.1.selections.txt"}  # Raven's is its own default
# Both programs save times with more decimals, so a file that someone has edited is kept.
SPAN = rb"\d+\.\d{3}\t\d+\.\d{3}\t"
UNEDITED = Kind(
    "a list of labels as detect wrote it",
    SPAN
    + b"anomaly |"
    + re.escape("\t".join(RAVEN_COLUMNS).encode())
    + rb"\n(\Z|1\tSpectrogram 1\t\d+\t"
    + SPAN
    + b")",
)


def label_paths(folder: Path, form: str, files: Sequence[Path]) -> dict[Path, Path]:
    """By recording, in the recordings' own subfolders, which it makes."""
    if form not in SUFFIXES:
        raise AudioanomError("--labels needs --format audacity or --format raven")
    whole = {file: Path(os.path.normpath(file.absolute())) for file in files}
    root = os.path.commonpath([path.parent for path in whole.values()])
    namesakes = Counter(path.with_suffix("") for path in {*whole.values()})
    paths = {}
    for file, path in whole.items():
        name = path.stem if namesakes[path.with_suffix("")] == 1 else path.name
        paths[file] = folder / path.parent.relative_to(root) / f"{name}{SUFFIXES[form]}"
        paths[file].parent.mkdir(parents=True, exist_ok=True)
    return paths
