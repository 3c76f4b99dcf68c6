"""MIMII as it was published: <type>/id_NN/normal/ and <type>/id_NN/abnormal/."""

import re

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import LabelledFile, Listing, SceneQuery
from audioanom.data.corpora.machines import scenes_by_type, split_clips

CLIP_PATH = re.compile(r".*/(id_\d+)/(normal|abnormal)/[^/]+")


def find_scenes(query: SceneQuery) -> dict[str, Listing] | None:
    found = [
        (path.parents[2], LabelledFile(path, (), match[2] == "abnormal", match[1]))
        for path in filter(is_audio, query.files)
        if (match := CLIP_PATH.fullmatch(path.as_posix()))
    ]
    return scenes_by_type(query, clips, "MIMII") if (clips := split_clips(found)) else None
