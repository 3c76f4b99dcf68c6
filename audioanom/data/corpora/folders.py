"""A user's own recordings: which train, which test, and their labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from audioanom.audio.reading import is_audio
from audioanom.data.annotations import ALL_SCENES, Annotation, LabelledFile, Listing, SceneQuery
from audioanom.data.event_lists import read_event_list
from audioanom.errors import AudioanomError, warn
from audioanom.files import files_below

TRAIN, TEST = re.compile(r"train(ing)?"), re.compile(r"test(ing|s)?")
NORMAL, ANOMALY = re.compile(r"normal"), re.compile(r"anomal(y|ies|ous)|abnormal")
LIST_SUFFIXES = (".txt", ".csv", ".tsv")
LIST_NAME = re.compile(r"label|event|annotation", re.IGNORECASE)
TESTED_EVERY = 5


def find_scenes(query: SceneQuery) -> dict[str, Listing]:
    """The root as one scene with the empty name; or, given data.scene, a scene in each folder."""
    root, scene = query.root, query.scene
    if scene is None:
        return {"": list_folder(root, query.is_test_root)}
    names = {p.relative_to(root).parts[0] for p in query.files if is_audio(p) and p.parent != root}
    if not names or scene not in {ALL_SCENES, *names}:
        raise AudioanomError(
            f"{root} is not DCASE 2017 Task 2 (no meta/mixture_recipes_*.yaml below it), and "
            f"has no folder for scene '{scene}'; for recordings of one place, use "
            "--config monitor, or set data.scene=null"
        )
    wanted = sorted(names) if scene == ALL_SCENES else [scene]
    return {name: list_folder(root / name, query.is_test_root) for name in wanted}


def list_folder(root: Path, only_test: bool = False) -> Listing:
    """`root` is a folder or one file. With `only_test`, all that is not under train/ tests."""
    if root.is_file():
        audio, others = [root], [root.with_suffix(suffix) for suffix in LIST_SUFFIXES]
        events = _listed_events(audio, [path for path in others if path.is_file()])
    else:
        files = list(files_below(root))
        if not (audio := list(filter(is_audio, files))):
            raise AudioanomError(f"{root} holds no audio files")
        events = _listed_events(audio, [p for p in files if p.suffix.lower() in LIST_SUFFIXES])

    def under(path: Path, name: re.Pattern[str]) -> bool:
        return any(name.fullmatch(part.lower()) for part in path.relative_to(root).parts[:-1])

    listing, unlabelled = Listing(), []
    rest_tests = only_test or any(under(path, TRAIN) for path in audio)
    tested = {
        path
        for path in audio
        if under(path, ANOMALY) or under(path, TEST) or (rest_tests and not under(path, TRAIN))
    }
    any_timed = not tested.isdisjoint(events)  # then a test file that is in no list has no event
    for path in audio:
        timed = tuple(events.get(path, ()))
        labelled = LabelledFile(path, timed, under(path, ANOMALY) and not timed)
        if path not in tested:
            listing.train.append(labelled)
        elif any_timed or under(path, NORMAL) or under(path, ANOMALY):
            listing.test.append(labelled)
        else:
            unlabelled.append(path)
    if unlabelled:
        warn(
            f"{len(unlabelled)} files, such as {unlabelled[0]}, neither train nor test: test audio "
            "needs normal/ and anomaly/ folders, or event lists"
        )
    if listing.test and all(one.anomalous_clip for one in listing.test) and not rest_tests:
        lent = slice(TESTED_EVERY - 1, None, TESTED_EVERY)
        listing.test += listing.train[lent]
        del listing.train[lent]
    return listing


def _listed_events(audio: Sequence[Path], texts: Sequence[Path]) -> dict[Path, list[Annotation]]:
    """From lists beside their audio under its name, and from lists that name files."""
    by_stem, by_name = defaultdict(list), defaultdict(list)
    for path in audio:
        for stem in (path.with_suffix(""), path):
            by_stem[stem].append(path)
            by_name[_comparable(stem.name)].append(path)
    events: dict[Path, list[Annotation]] = defaultdict(list)
    for text in texts:
        beside = by_stem.get(text.with_suffix(""), [])
        if not (beside or LIST_NAME.search(text.name)):
            continue
        if (rows := read_event_list(text)) is None:
            warn(f"{text} is ignored: it has no lines of onset and offset")
            continue
        events |= {path: events[path] for path in beside}
        for name, event in rows:
            named = beside or (_named(name, text, by_name) if name else audio)
            if not beside and len(named) != 1:
                cause = f"'{name}' matches {len(named)} audio files" if name else "it names no file"
                raise AudioanomError(f"{text}: {cause}, and each line must be about one")
            for path in named:
                events[path] += [event] if event and event not in events[path] else []
    return events


def _named(name: str, text: Path, by_name: dict[str, list[Path]]) -> list[Path]:
    """By file name; among namesakes, by the path from the list's folder, or by its last folders."""
    typed = Path(_comparable(name).replace("\\", "/"))
    namesakes = {path: Path(_comparable(str(path))) for path in by_name.get(typed.name, [])}
    exact = [
        p for p, as_text in namesakes.items() if as_text == _comparable(str(text.parent)) / typed
    ]
    ending = [
        p for p, as_text in namesakes.items() if as_text.parts[-len(typed.parts) :] == typed.parts
    ]
    return exact or ending or list(namesakes)


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()  # macOS stores accents decomposed
