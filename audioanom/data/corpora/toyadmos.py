"""ToyADMOS: <type>/caseN/NormalSound_IND/ and AnomalousSound_IND/, a file for each microphone."""

import re

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import LabelledFile, Listing, SceneQuery
from audioanom.data.corpora.machines import scenes_by_type, split_clips

CLIP_PATH = re.compile(r".*/(case\d+)/(Normal|Anomalous)Sound_IND/[^/]+")
MICROPHONE = re.compile(r"^\d+_|_ch\d+")  # the serial number in front encodes it too


def find_scenes(query: SceneQuery) -> dict[str, Listing] | None:
    found = []
    for path in filter(is_audio, query.files):
        if match := CLIP_PATH.fullmatch(path.as_posix()):
            take = str(path.parent / MICROPHONE.sub("", path.stem))
            labelled = LabelledFile(path, (), match[2] == "Anomalous", match[1], background=take)
            found.append((path.parents[2], labelled))
    return scenes_by_type(query, clips, "ToyADMOS") if (clips := split_clips(found)) else None
