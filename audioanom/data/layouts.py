"""Recognises what `data.root` holds, and lists its scenes or its utterances."""

from pathlib import Path

from audioanom.audio.reading import audio_files
from audioanom.config.data import SceneData
from audioanom.data.annotations import ALL_SCENES, Listing, SceneQuery, Utterance
from audioanom.data.corpora import SCENE_LAYOUTS, SPEECH_LAYOUTS
from audioanom.data.synthetic.beach import synthetic_beach
from audioanom.errors import AudioanomError, unknown, warn
from audioanom.files import files_below


def list_scenes(data: SceneData, only_test: bool = False) -> dict[str, Listing]:
    """By name. A plain folder is one scene, with the empty name."""
    if not data.root and data.scene is None and not (only_test and data.test_root):
        raise AudioanomError("give data.root: a folder of normal recordings, or one long file")
    if only_test and data.test_root:
        return _list(Path(data.test_root), data.scene, only_test, is_test_root=True)
    try:
        root = Path(data.root or synthetic_beach(data.cache))
        scenes = _list(root, data.scene, only_test, without=data.test_root)
    except AudioanomError as error:
        if data.root:
            raise
        raise AudioanomError(f"{error} (the data is synthetic until data.root is set)") from error
    if data.test_root:
        tests = list_scenes(data, only_test=True)
        if len(scenes) == len(tests) == 1:  # a plain folder's scene has no name to match by
            tests = dict(zip(scenes, tests.values(), strict=True))
        if unmatched := sorted(tests.keys() - scenes.keys()):
            warn(f"data.test_root has scenes that data.root lacks: {', '.join(unmatched)}")
        for name, listing in scenes.items():
            listing.test = tests.get(name, Listing()).test
            tested = {one.path for one in listing.test}
            listing.train = [one for one in listing.train if one.path not in tested]
    return scenes


def _list(
    root: Path,
    scene: str | None,
    only_test: bool,
    is_test_root: bool = False,
    without: str | None = None,
) -> dict[str, Listing]:
    """`without` is a folder inside `root` to pass over."""
    files = list(files_below(root))
    if without and root in Path(without).parents:
        files = [path for path in files if not path.is_relative_to(without)]
    query = SceneQuery(root, files, scene, only_test, is_test_root)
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
