"""A user's own recordings: which train, which test, and their labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from audioanom.audio.reading import is_audio, opened
from audioanom.data.annotations import ALL_SCENES, LabelledFile, Listing, SceneQuery
from audioanom.data.corpora.folder_labels import FileLabels, listed_labels
from audioanom.data.corpora.folder_names import Role, roles_by_name
from audioanom.data.names import Condition, Split, parse_name
from audioanom.errors import AudioanomError, inform, warn
from audioanom.files import files_below

TESTED_EVERY = 5


def find_scenes(query: SceneQuery) -> dict[str, Listing]:
    """The root as one scene with the empty name; or, given data.scene, a scene in each folder."""
    root, scene = query.root, query.scene
    if scene is None:
        return {"": list_folder(root, query.is_test_root, query.files)}
    names = {p.relative_to(root).parts[0] for p in query.files if is_audio(p) and p.parent != root}
    if not names or scene not in {ALL_SCENES, *names}:
        raise AudioanomError(
            f"{root} is not DCASE 2017 Task 2 (no meta/mixture_recipes_*.yaml below it), and "
            f"has no folder for scene '{scene}'; for recordings of one place, use "
            "--config monitor, or set data.scene=null"
        )
    wanted = sorted(names) if scene == ALL_SCENES else [scene]
    for name in wanted:
        if (parsed := parse_name(name)).condition is Condition.ANOMALOUS and not parsed.subject:
            raise AudioanomError(f"{root / name} is a label, not a scene; set data.scene=null")
    return {
        name: list_folder(
            root / name, query.is_test_root, [p for p in query.files if root / name in p.parents]
        )
        for name in wanted
    }


def list_folder(root: Path, only_test: bool = False, files: Sequence[Path] = ()) -> Listing:
    """`root` is a folder or one file. With `only_test`, all that is not under train/ tests."""
    if root.is_file():
        nearby = [path for path in sorted(root.parent.iterdir()) if path.is_file()]
        labels = listed_labels([root], nearby, among_others=True)
        roles = {root: Role()}
    else:
        files = files or list(files_below(root))
        if not (audio := list(filter(is_audio, files))):
            raise AudioanomError(f"{root} holds no audio files")
        labels, roles = listed_labels(audio, files), roles_by_name(root, audio)
    return _listing({p: _settled(p, role, labels) for p, role in roles.items()}, labels, only_test)


def _settled(path: Path, role: Role, labels: Mapping[Path, FileLabels]) -> Role:
    """A list outranks a name that is in doubt."""
    if not (listed := labels.get(path)):
        return role
    if listed.condition is None:
        return Role(split=role.split) if role.condition is Condition.DOUBTFUL else role
    if role.condition not in (None, Condition.DOUBTFUL, listed.condition):
        raise AudioanomError(
            f"{listed.source} lists {path} as {listed.condition.value}, but the name "
            f"{role.source} says otherwise; correct one of them"
        )
    return Role(listed.condition, role.split, listed.source)


def _listing(
    roles: Mapping[Path, Role], labels: Mapping[Path, FileLabels], only_test: bool
) -> Listing:
    rest_tests = only_test or any(role.split is Split.TRAIN for role in roles.values())
    tested = {
        path
        for path, role in roles.items()
        if role.condition is Condition.ANOMALOUS
        or role.split is Split.TEST
        or (rest_tests and role.split is None)
    }
    # Once a test file has an event list, one that is in no list has no event.
    any_timed = any(path in tested and not one.condition for path, one in labels.items())
    listing, unlabelled = Listing(), []
    for path, role in roles.items():
        events = tuple(labels[path].events) if path in labels else ()
        labelled = LabelledFile(path, events, role.condition is Condition.ANOMALOUS and not events)
        if path not in tested:
            _require_no_doubt(path, role)
            listing.train.append(labelled)
        elif role.condition is Condition.DOUBTFUL or not (role.condition or any_timed):
            unlabelled.append(path)
        else:
            listing.test.append(labelled)
    if unlabelled:
        warn(
            f"{len(unlabelled)} files, such as {unlabelled[0]}, neither train nor test: test audio "
            "needs normal/ and anomaly/ folders, or event lists"
        )
    if anomalous := [one.path for one in listing.test if one.anomalous_clip]:
        inform(f"{len(anomalous)} files are labelled anomalous, such as {anomalous[0]}.")
    if anomalous and len(anomalous) == len(listing.test) and not rest_tests:
        lent = slice(TESTED_EVERY - 1, None, TESTED_EVERY)
        inform(
            f"{len(listing.train[lent])} normal files are kept out of training to test with them."
        )
        listing.test += listing.train[lent]
        del listing.train[lent]
    return listing


def _require_no_doubt(path: Path, role: Role) -> None:
    if role.condition is not Condition.DOUBTFUL:
        return
    try:
        with opened(path):
            pass
    except AudioanomError:
        return  # a file such as broken.wav that cannot be read never trains; decoding reports it
    raise AudioanomError(
        f"the name of {role.source} leaves doubt whether it is normal audio; move it into a "
        "folder called normal to train on it, or into one called anomaly to test on it"
    )
