"""DCASE 2020 Task 2, in which each type of machine is a scene."""

import re
from collections import defaultdict

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import LabelledFile, Listing, SceneQuery

CLIP_PATH = re.compile(r"([^/]+)/(train|test)/(normal|anomaly)_(id_\d+)_[^/]*$")


def find_scenes(query: SceneQuery) -> dict[str, Listing] | None:
    scenes: dict[str, Listing] = defaultdict(Listing)
    for path in filter(is_audio, query.files):
        if match := CLIP_PATH.search(path.as_posix()):
            kind, split, label, machine = match.groups()
            clip = LabelledFile(path, (), label == "anomaly", machine)
            trains = split == "train" and clip.is_normal
            (scenes[kind].train if trains else scenes[kind].test).append(clip)
    return dict(scenes) or None
