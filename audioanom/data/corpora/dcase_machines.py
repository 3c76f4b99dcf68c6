"""Task 2 of DCASE 2020 to 2025: machine sounds, named by id or by section and domain."""

import re
from pathlib import Path

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import LabelledFile, Listing, SceneQuery
from audioanom.data.corpora.machines import Clip, scenes_by_type

SPLIT_FOLDER = re.compile(r"train|test|(source|target)_test")  # the last two are 2021's
# The evaluation sets' test clips have no label, and from 2022 no domain.
ID_CLIP = re.compile(r"((?P<label>normal|anomaly)_)?(?P<machine>id_\d+)_.*")
SECTION_CLIP = re.compile(
    r"(?P<machine>section_\d+)(_(?P<domain>source|target))?(_train|_test)?"
    r"(_(?P<label>normal|anomaly))?_\d+(_.*)?"
)


def find_scenes(query: SceneQuery) -> dict[str, Listing] | None:
    clips = [clip for path in filter(is_audio, query.files) if (clip := _clip(path))]
    return scenes_by_type(query, clips, "DCASE Task 2") if clips else None


def _clip(path: Path) -> Clip | None:
    split = SPLIT_FOLDER.fullmatch(path.parent.name)
    name = ID_CLIP.fullmatch(path.stem) or SECTION_CLIP.fullmatch(path.stem)
    if not (split and name) or (split[0] == "train" and not name["label"]):
        return None
    type_folder, machine = path.parents[1], name["machine"]
    labelled = LabelledFile(
        path,
        anomalous_clip=name["label"] == "anomaly",
        machine=machine,
        domain=name.groupdict().get("domain") or "",
        has_domain_test_set=bool(split[1]),
        has_label=bool(name["label"]),
        submission=f"{type_folder.name}_{machine}" + f"_{split[0]}" * (name.re is SECTION_CLIP),
    )
    return Clip(type_folder, labelled, split[0] == "train" and labelled.is_normal)
