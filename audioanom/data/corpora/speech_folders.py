"""LibriSpeech, or any folder of speech."""

import os
import re
from pathlib import Path

from audioanom.data.annotations import Utterance
from audioanom.errors import inform

LIBRISPEECH_NAME = re.compile(r"(\d+)-\d+-\d+")
SPLIT_FOLDER = re.compile(r"(train|test|dev|val|valid|validation)([-_].*)?")


def utterances_in(paths: list[Path]) -> list[Utterance]:
    """The speaker is the first folder that is not shared by all files and is not a split."""
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    utterances, unnamed = [], 0
    for path in paths:
        folders = list(path.relative_to(shared).parent.parts)
        split = folders.pop(0).lower() if folders and _is_split(folders[0]) else ""
        if match := LIBRISPEECH_NAME.fullmatch(path.stem):
            speaker = match[1]
        elif folders:
            speaker = folders[0]
        else:
            speaker, unnamed = path.stem, unnamed + 1
        utterances.append(Utterance(path, speaker, split.startswith("test")))
    if unnamed:
        inform(
            f"{unnamed} files are in no speaker's folder, so each counts as its own speaker. "
            "For a test on unheard voices, give every speaker a folder."
        )
    return utterances


def _is_split(folder: str) -> bool:
    return bool(SPLIT_FOLDER.fullmatch(folder.lower()))
