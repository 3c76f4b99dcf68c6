"""Recognises what `data.root` holds, and lists its scenes or its utterances."""

from pathlib import Path

from audioanom.audio.reading import audio_files
from audioanom.config.data import SceneData
from audioanom.data.annotations import ALL_SCENES, Listing, SceneQuery, Utterance
from audioanom.data.corpora import SCENE_LAYOUTS, SPEECH_LAYOUTS
from audioanom.data.synthetic.beach import synthetic_beach
from audioanom.errors import AudioanomError, unknown
from audioanom.files import files_below


def list_scenes(data: SceneData, only_test: bool = False) -> dict[str, Listing]:
    """By name. A plain folder is one scene, with the empty name."""
    if not data.root and data.scene is None and not (only_test and data.test_root):
        raise AudioanomError("give data.root: a folder of normal recordings, or one long file")
    if only_test and data.test_root:
        return _list(Path(data.test_root), data.scene, only_test, is_test_root=True)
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
    root: Path, scene: str | None, only_test: bool, is_test_root: bool = False
) -> dict[str, Listing]:
    query = SceneQuery(root, list(files_below(root)), scene, only_test, is_test_root)
    scenes = next(found for layout in SCENE_LAYOUTS if (found := layout(query)) is not None)
    if scene in (None, ALL_SCENES):
        return scenes
    if scene not in scenes:
        raise unknown("data.scene", scene, scenes)
    return {scene: scenes[scene]}


def find_utterances(root: Path) -> list[Utterance]:
    if not (paths := audio_files(root)):
        raise AudioanomError(f"data.root {root} holds no audio files")
    return next(found for layout in SPEECH_LAYOUTS if (found := layout(paths)))
