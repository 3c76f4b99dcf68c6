"""Finds the mixtures of DCASE 2017 Task 2, and their events."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from audioanom.data.annotations import ALL_SCENES, Annotation, LabelledFile, Listing, SceneQuery
from audioanom.errors import AudioanomError, first_line, inform

SUBSETS = {"devtrain": "train", "devtest": "validation", "evaltest": "test"}


def find_scenes(query: SceneQuery) -> dict[str, Listing] | None:
    # At any depth, since the hashed folder names differ between releases.
    recipes = [p for p in query.files if p.suffix == ".yaml" and p.match("meta/mixture_recipes_*")]
    if not recipes:
        return None
    scenes = _list_corpus(query.root, recipes, query.only_test)
    if query.scene is None and len(scenes) > 1:
        raise AudioanomError(
            f"{query.root} is DCASE 2017: set data.scene to {ALL_SCENES}, or one of: "
            + ", ".join(scenes)
        )
    return scenes


def _list_corpus(root: Path, recipes: Sequence[Path], only_test: bool) -> dict[str, Listing]:
    """The scenes that every needed subset has."""
    scenes: dict[str, Listing] = defaultdict(Listing)
    parts = {"evaltest": "test"} if only_test else SUBSETS
    for subset, part in parts.items():
        if not (own := [path for path in recipes if path.match(f"mixture_recipes_{subset}_*")]):
            raise AudioanomError(
                f"data.root {root} has no {subset} set of DCASE 2017 Task 2: "
                f"found no meta/mixture_recipes_{subset}_*.yaml below it"
            )
        if len(folders := sorted({str(path.parents[1]) for path in own})) > 1:
            raise AudioanomError(
                f"data.root holds {len(folders)} {subset} sets, and must hold one: "
                + ", ".join(folders)
            )
        withdrawn = 0
        for path in own:
            listed = _event_list_text(path)
            for scene, mixture in _read(path):
                if _is_withdrawn(mixture.path, listed):
                    withdrawn += 1
                else:
                    getattr(scenes[scene], part).append(mixture)
        if withdrawn:
            inform(f"{withdrawn} mixtures that were withdrawn from {subset} are left out.")
    return {
        name: scenes[name]
        for name in sorted(scenes)
        if all(getattr(scenes[name], part) for part in parts.values())
    }


def _event_list_text(recipe_file: Path) -> str | None:
    path = recipe_file.with_name(recipe_file.stem.replace("mixture_recipes", "event_list") + ".csv")
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None


def _is_withdrawn(mixture: Path, event_list: str | None) -> bool:
    """The corpus's patch renames the audio and drops it from the event list, but not the recipe."""
    is_renamed = mixture.with_name(f"{mixture.name}_old_dontuse").exists()
    return is_renamed or (event_list is not None and mixture.name not in event_list)


def _read(recipe_file: Path) -> list[tuple[str, LabelledFile]]:
    try:
        # The base loader leaves every value as text, so numpy tags in a recipe do no harm.
        recipes = yaml.load(recipe_file.read_bytes(), yaml.CBaseLoader)
        audio = recipe_file.parents[1] / "audio"
        return [(one["bg_classname"], _mixture(one, audio)) for one in recipes]
    except KeyError as error:
        raise AudioanomError(f"{recipe_file}: a recipe lacks the field {error}") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise AudioanomError(f"{recipe_file} is not a recipe list: {first_line(error)}") from error


def _mixture(recipe: dict[str, Any], audio: Path) -> LabelledFile:
    """Backgrounds were drawn with replacement, so several mixtures can share one."""
    path, background = audio / recipe["mixture_audio_filename"], str(recipe.get("bg_path", ""))
    return LabelledFile(path, _events(recipe), background=background)


def _events(recipe: dict[str, Any]) -> tuple[Annotation, ...]:
    name, *fields = recipe["annotation_string"].strip().split("\t")
    if not fields:
        return ()
    onset, offset, label = fields
    if not 0 <= float(onset) <= float(offset) < math.inf:
        raise ValueError(f"the event in {name} runs from {onset} to {offset} s")
    ebr_db = float(ebr) if isinstance(ebr := recipe.get("ebr"), str) else None
    return (Annotation(float(onset), float(offset), label, ebr_db),)
