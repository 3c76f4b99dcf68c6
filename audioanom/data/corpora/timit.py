"""TIMIT, in either letter case."""

import re
from pathlib import Path

from audioanom.data.annotations import Utterance

TIMIT_FILE = re.compile(r"(?:.*/)?(train|test)/dr\d/([^/]+)/([^/.]+)\.[^/]*")


def utterances_in(paths: list[Path]) -> list[Utterance]:
    found: dict[tuple[str, ...], Utterance] = {}
    for path in paths:
        if match := TIMIT_FILE.fullmatch(path.as_posix().lower()):
            # SA1.WAV comes before its twin, SA1.WAV.wav.
            found.setdefault(match.groups(), Utterance(path, match[2], match[1] == "test"))
    return list(found.values())
