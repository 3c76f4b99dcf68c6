"""What the corpora of machine sounds share: each type of machine is a scene."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import LabelledFile, Listing, SceneQuery
from audioanom.errors import warn


@dataclass(frozen=True)
class Clip:
    type_folder: Path  # such as fan/
    labelled: LabelledFile
    trains: bool


def scenes_by_type(query: SceneQuery, clips: Sequence[Clip], corpus: str) -> dict[str, Listing]:
    """A machine found in two folders, as at two noise levels, makes each folder its own scene."""
    folders = defaultdict(set)
    for clip in clips:
        folders[clip.type_folder.name, clip.labelled.machine, clip.trains].add(clip.type_folder)
    repeated = {key[0] for key, found in folders.items() if len(found) > 1}
    scenes: dict[str, Listing] = defaultdict(Listing)
    for clip in clips:
        name = clip.type_folder.name
        if name in repeated:
            name = clip.type_folder.relative_to(query.root).as_posix()
        (scenes[name].train if clip.trains else scenes[name].test).append(clip.labelled)
    used = {clip.labelled.path for clip in clips}
    if unused := [path for path in filter(is_audio, query.files) if path not in used]:
        warn(
            f"{len(unused)} files, such as {unused[0]}, are not clips of {corpus} and are not used"
        )
    return dict(scenes)


def split_clips(found: Sequence[tuple[Path, LabelledFile]]) -> list[Clip]:
    """For a corpus with no split, given each file's type folder. Empty unless it has both labels.

    Each machine tests on its first normal recordings, as many as it has anomalous ones, but never
    on more than half of them.
    """
    if len({labelled.anomalous_clip for _, labelled in found}) < 2:
        return []
    machines = defaultdict(list)
    for folder, labelled in found:
        machines[folder, labelled.machine].append(labelled)
    clips = []
    for (folder, _), files in machines.items():
        normal = sorted({one.background for one in files if one.is_normal})
        anomalous = {one.background for one in files if not one.is_normal}
        training = set(normal[min(len(anomalous), len(normal) // 2) :])
        clips += [Clip(folder, one, one.background in training) for one in files]
    return clips
