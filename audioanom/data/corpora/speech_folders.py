"""LibriSpeech, or any folder of speech."""

import os
import re
from collections import defaultdict
from pathlib import Path

from audioanom.data.annotations import Utterance
from audioanom.errors import inform

LIBRISPEECH_NAME = re.compile(r"(\d+)-\d+-\d+")
SPLIT_FOLDER = re.compile(r"(?:.*[-_])?(train|test|dev|val|valid|validation)(?:ing|set)?([-_].*)?")
FORMAT_FOLDER = re.compile(r"(wave?|flac|mp3|aac|m4a|ogg|audio|clip|data|speaker)s?(_?\d\dk(hz)?)?")


def utterances_in(paths: list[Path]) -> list[Utterance]:
    """The speaker is the first folder that tells files apart, and is not a split or a format."""
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    folders = {path: list(path.relative_to(shared).parent.parts) for path in paths}
    splits = dict.fromkeys(paths, "")
    while True:
        for path, below in folders.items():
            while below and _is_container(below[0].lower()):
                split = SPLIT_FOLDER.fullmatch(below.pop(0).lower())
                splits[path] = split[1] if split else splits[path]
        if not _is_one_wrapper_in_each_split(folders, splits):
            break
        folders = {path: below[1:] for path, below in folders.items()}
    utterances, unnamed = [], 0
    for path in paths:
        if match := LIBRISPEECH_NAME.fullmatch(path.stem):
            speaker = match[1]
        elif folders[path]:
            speaker = folders[path][0]
        else:
            speaker, unnamed = path.stem, unnamed + 1
        utterances.append(Utterance(path, speaker, splits[path] == "test"))
    if unnamed:
        inform(
            f"{unnamed} files are in no speaker's folder, so each counts as its own speaker. "
            "For a test on unheard voices, give every speaker a folder."
        )
    return utterances


def _is_container(folder: str) -> bool:
    return bool(SPLIT_FOLDER.fullmatch(folder) or FORMAT_FOLDER.fullmatch(folder))


def _is_one_wrapper_in_each_split(folders: dict[Path, list[str]], splits: dict[Path, str]) -> bool:
    """Whether each split has a single folder next, with further folders below it."""
    next_folders = defaultdict(set)
    for path, below in folders.items():
        next_folders[splits[path]].update(below[:1])
    has_deeper = any(len(below) > 1 for below in folders.values())
    return has_deeper and all(len(names) <= 1 for names in next_folders.values())
