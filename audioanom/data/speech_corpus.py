"""Finds utterances in TIMIT, LibriSpeech or any folder of speech, and splits them by speaker."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from audioanom.audio.reading import audio_files
from audioanom.errors import AudioanomError

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.1  # of the speakers
TIMIT_FILE = re.compile(r"(?:.*/)?(train|test)/dr\d/([^/]+)/([^/.]+)\.[^/]*")
LIBRISPEECH_NAME = re.compile(r"(\d+)-\d+-\d+")
SPLIT_FOLDER = re.compile(r"(train|test|dev|val|valid|validation)([-_].*)?")


@dataclass(frozen=True)
class Utterance:
    path: Path
    speaker: str
    for_testing: bool  # the corpus says so


def find_utterances(root: Path) -> list[Utterance]:
    if not (paths := audio_files(root)):
        raise AudioanomError(f"data.root {root} holds no audio files")
    return _timit(paths) or _any_folder(paths)


def split_by_speaker(utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    """Train, val and test. No seed moves a speaker, so `evaluate` never meets a training voice."""
    everyone = sorted({utterance.speaker for utterance in utterances}, key=name_hash)
    test = {utterance.speaker for utterance in utterances if utterance.for_testing}
    if not 0 < len(test) < len(everyone):
        test = _first(everyone, TEST_SHARE)
    val = _first([speaker for speaker in everyone if speaker not in test], VALIDATION_SHARE)
    speakers = {"train": set(everyone) - test - val, "val": val, "test": test}
    return {split: [u for u in utterances if u.speaker in them] for split, them in speakers.items()}


def name_hash(name: str) -> bytes:
    """An order for splits that no seed or machine changes."""
    return hashlib.sha256(os.fsencode(name)).digest()


def _first(speakers: list[str], share: float) -> set[str]:
    return set(speakers[: max(1, round(share * len(speakers)))])


def _timit(paths: list[Path]) -> list[Utterance]:
    found: dict[tuple[str, ...], Utterance] = {}
    for path in paths:
        if match := TIMIT_FILE.fullmatch(path.as_posix().lower()):
            # SA1.WAV comes before its twin, SA1.WAV.wav.
            found.setdefault(match.groups(), Utterance(path, match[2], match[1] == "test"))
    return list(found.values())


def _any_folder(paths: list[Path]) -> list[Utterance]:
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
        print(
            f"{unnamed} files are in no speaker's folder, so each counts as its own speaker. "
            "For a test on unheard voices, give every speaker a folder.",
            file=sys.stderr,
        )
    return utterances


def _is_split(folder: str) -> bool:
    return bool(SPLIT_FOLDER.fullmatch(folder.lower()))
