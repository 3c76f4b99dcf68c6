"""The papers' own results, which are shown only beside fits on the papers' own data."""

from functools import reduce
from pathlib import Path
from typing import Any

from audioanom.config.data import SceneData
from audioanom.data.annotations import ALL_SCENES
from audioanom.data.layouts import find_utterances, list_scenes
from audioanom.training.sweeps.grid import Cell, Sweep

DCASE_SIZE = (15, 1500)  # scenes, and test mixtures
TIMIT_SIZE = (630, 6300)  # speakers, and utterances


def papers_result(sweep: Sweep, cell: Cell) -> float | None:
    found: Any = reduce(
        lambda level, value: level.get(value) if isinstance(level, dict) else None,
        cell.values.values(),
        sweep.paper.get("results"),
    )
    return float(found) if isinstance(found, str) else None


def is_the_papers_data(sweep: Sweep) -> bool:
    """By its size, since a stand-in can have the same layout and names."""
    if not (root := sweep.example.data.root) or "data.root" in sweep.axes:
        return False
    if sweep.paper.get("data") == "dcase2017":
        scenes = list_scenes(SceneData(root, scene=ALL_SCENES), only_test=True).values()
        return (len(scenes), sum(len(one.test) for one in scenes)) == DCASE_SIZE
    if sweep.paper.get("data") == "timit":
        found = find_utterances(Path(root))
        return (len({one.speaker for one in found}), len(found)) == TIMIT_SIZE
    return False
