"""Finds one scene's mixtures, and their events, in the DCASE 2017 Task 2 corpus."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from audioanom.errors import AudioanomError, first_line, unknown
from audioanom.files import files_below

TRAIN, VALIDATION, TEST = SUBSETS = ("devtrain", "devtest", "evaltest")


@dataclass(frozen=True)
class Event:
    onset_s: float
    offset_s: float
    label: str
    ebr_db: float | None = None  # event-to-background ratio

    def __str__(self) -> str:
        return self.label if self.ebr_db is None else f"{self.label} at {self.ebr_db:g} dB"


@dataclass(frozen=True)
class Mixture:
    path: Path
    scene: str
    events: tuple[Event, ...]

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [(event.onset_s, event.offset_s) for event in self.events]


def find_mixtures(root: Path, scene: str, subsets: Sequence[str]) -> dict[str, list[Mixture]]:
    # At any depth, since the hashed folder names differ between releases.
    documents = [path for path in files_below(root) if path.suffix == ".yaml"]
    found = {}
    for subset in subsets:
        recipe_files = [p for p in documents if p.match(f"meta/mixture_recipes_{subset}_*")]
        if not recipe_files:
            raise AudioanomError(
                f"data.root {root} has no {subset} set of DCASE 2017 Task 2: "
                f"found no meta/mixture_recipes_{subset}_*.yaml below it"
            )
        if len(folders := sorted({str(path.parents[1]) for path in recipe_files})) > 1:
            raise AudioanomError(
                f"data.root holds {len(folders)} {subset} sets, and must hold one: "
                + ", ".join(folders)
            )
        found[subset] = [mixture for path in recipe_files for mixture in _read(path)]
    scenes = set.intersection(*({mixture.scene for mixture in found[s]} for s in subsets))
    if scene not in scenes:
        raise unknown("data.scene", scene, scenes)
    return {s: [mixture for mixture in found[s] if mixture.scene == scene] for s in subsets}


def _read(recipe_file: Path) -> list[Mixture]:
    try:
        # The base loader leaves every value as text, so numpy tags in a recipe do no harm.
        recipes = yaml.load(recipe_file.read_bytes(), yaml.CBaseLoader)
        return [
            Mixture(
                recipe_file.parents[1] / "audio" / recipe["mixture_audio_filename"],
                recipe["bg_classname"],
                _events(recipe),
            )
            for recipe in recipes
        ]
    except KeyError as error:
        raise AudioanomError(f"{recipe_file}: a recipe lacks the field {error}") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise AudioanomError(f"{recipe_file} is not a recipe list: {first_line(error)}") from error


def _events(recipe: dict[str, Any]) -> tuple[Event, ...]:
    name, *fields = recipe["annotation_string"].strip().split("\t")
    if not fields:
        return ()
    onset, offset, label = fields
    if not 0 <= float(onset) <= float(offset) < math.inf:
        raise ValueError(f"the event in {name} runs from {onset} to {offset} s")
    ebr = recipe.get("ebr")
    return (
        Event(float(onset), float(offset), label, float(ebr) if isinstance(ebr, str) else None),
    )
