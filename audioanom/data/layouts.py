"""Recognises what `data.root` holds, and lists the scenes that `data.scene` asks for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from audioanom.audio.reading import is_audio
from audioanom.config_data import SceneData
from audioanom.data import dcase2017
from audioanom.data.folders import list_folder
from audioanom.data.labelled import Labelled, Listing
from audioanom.data.synthetic_beach import synthetic_beach
from audioanom.errors import AudioanomError, unknown
from audioanom.files import files_below

ALL = "all"
DCASE_2020_FILE = re.compile(r"([^/]+)/(train|test)/(normal|anomaly)_(id_\d+)_[^/]*$")


def list_scenes(data: SceneData, only_test: bool = False) -> dict[str, Listing]:
    """By name. A plain folder is one scene, with the empty name."""
    if not data.root and data.scene is None and not (only_test and data.test_root):
        raise AudioanomError("give data.root: a folder of normal recordings, or one long file")
    if only_test and data.test_root:
        return _list(Path(data.test_root), data.scene, only_test, all_tests=True)
    try:
        scenes = _list(Path(data.root or synthetic_beach(data.cache)), data.scene, only_test)
    except AudioanomError as error:
        if data.root:
            raise
        raise AudioanomError(f"{error} (the data is synthetic until data.root is set)") from error
    if data.test_root:
        tests = list_scenes(data, only_test=True)
        for name, listing in scenes.items():
            listing.test = tests.get(name, Listing()).test
            tested = {one.path for one in listing.test}
            listing.train = [one for one in listing.train if one.path not in tested]
    return scenes


def _list(
    root: Path, scene: str | None, only_test: bool, all_tests: bool = False
) -> dict[str, Listing]:
    files = list(files_below(root))
    if recipes := dcase2017.recipe_files(files):
        scenes = dcase2017.list_corpus(root, recipes, only_test)
        if scene is None and len(scenes) > 1:
            raise AudioanomError(
                f"{root} is DCASE 2017: set data.scene to {ALL}, or one of: {', '.join(scenes)}"
            )
    elif not (scenes := _dcase_2020(files)):
        if scene is None:
            return {"": list_folder(root, all_tests)}
        names = {p.relative_to(root).parts[0] for p in files if is_audio(p) and p.parent != root}
        if not names or scene not in {ALL, *names}:
            raise AudioanomError(
                f"{root} is not DCASE 2017 Task 2 (no meta/mixture_recipes_*.yaml below it), and "
                f"has no folder for scene '{scene}'; for recordings of one place, use "
                "--config monitor, or set data.scene=null"
            )
        wanted = sorted(names) if scene == ALL else [scene]
        scenes = {name: list_folder(root / name, all_tests) for name in wanted}
    if scene in (None, ALL):
        return scenes
    if scene not in scenes:
        raise unknown("data.scene", scene, scenes)
    return {scene: scenes[scene]}


def _dcase_2020(files: Sequence[Path]) -> dict[str, Listing]:
    """Each type of machine is a scene."""
    scenes: dict[str, Listing] = defaultdict(Listing)
    for path in filter(is_audio, files):
        if match := DCASE_2020_FILE.search(path.as_posix()):
            kind, split, label, machine = match.groups()
            clip = Labelled(path, (), label == "anomaly", machine)
            trains = split == "train" and clip.is_normal
            (scenes[kind].train if trains else scenes[kind].test).append(clip)
    return dict(scenes)
