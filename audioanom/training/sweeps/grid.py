"""From a sweep's config and overrides to its cells."""

import hashlib
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from audioanom.config.loading import find_config, load_config
from audioanom.config.schema import RunConfig, flattened
from audioanom.config.text import read_config, split_override
from audioanom.data.annotations import ALL_SCENES
from audioanom.data.layouts import list_scenes
from audioanom.errors import AudioanomError, unknown
from audioanom.files import typed_path

KEYS = ("grid", "set", "metric", "paper")
EVERY_SCENE = "every"
MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    values: dict[str, str]  # one for each axis
    config_path: Path
    overrides: list[str]

    @property
    def name(self) -> str:
        """Also its folder's."""
        parts = [f"{key.rpartition('.')[2]}={value}" for key, value in self.values.items()]
        return re.sub(r"[^\w=,.+-]+", "_", ",".join(parts))

    def load(self) -> RunConfig:
        return load_config(self.config_path, self.overrides)


@dataclass(frozen=True)
class Sweep:
    name: str
    folder: Path
    axes: dict[str, list[str]]
    fixed: dict[str, str]
    cells: list[Cell]
    example: RunConfig  # of the first cell that is valid
    metric: str
    paper: dict[str, Any]  # its data, and its results nested by the grid's values


def load_sweep(path: Path, overrides: Sequence[str]) -> Sweep:
    document = _document(path)
    axes = {key: _texts(values) for key, values in flattened(document["grid"]).items()}
    fixed = {key: _text(value) for key, value in flattened(document.get("set", {})).items()}
    for override in overrides:
        key, value = split_override(override)
        if key.startswith("grid.") or key in axes:
            axes[key.removeprefix("grid.")] = _listed(override)
        else:
            fixed[key] = value
    fixed = {key: value for key, value in fixed.items() if key not in axes}
    metric, output_dir = fixed.pop("metric", document.get("metric")), fixed.pop("output_dir", None)
    if not axes or not all(axes.values()) or "config" not in axes | fixed:
        raise AudioanomError(
            "a sweep needs a config and values to try, such as --config monitor 'grid.seed=[0,1]'"
        )
    if axes.get("data.scene") == [EVERY_SCENE]:
        example = _first_valid(_cells(axes | {"data.scene": [ALL_SCENES]}, fixed, path))
        axes["data.scene"] = list(list_scenes(example.data))  # type: ignore[arg-type]
    cells = _cells(axes, fixed, path)
    example = _first_valid(cells)
    # The same command comes back to the same folder, and so skips what it has finished.
    digest = hashlib.sha256(repr((axes, sorted(fixed.items()))).encode()).hexdigest()[:8]
    folder = typed_path(output_dir or f"outputs/{path.stem}-{digest}").absolute()
    metric = metric or example.main_metrics[0]
    return Sweep(path.stem, folder, axes, fixed, cells, example, metric, document.get("paper", {}))


def _document(path: Path) -> dict[str, Any]:
    if "grid" not in read_config(path):  # a fit's config, which every cell starts from
        return {"grid": {}, "set": {"config": str(path)}}
    # Every value stays as typed, since it becomes an override.
    document = yaml.load(path.read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    for key, value in document.items():
        if key not in KEYS:
            raise unknown("sweep key", key, KEYS)
        if isinstance(value, dict) == (key == "metric"):
            raise AudioanomError(f"{path}: {key} is of the wrong kind; see the sweeps in paper/")
    return document


def _listed(override: str) -> list[str]:
    value = override.partition("=")[2]
    try:
        return _texts(yaml.load(value, yaml.BaseLoader) if value.startswith("[") else value)
    except yaml.YAMLError as error:
        raise AudioanomError(f"the list in '{override}' is not valid YAML") from error


def _texts(values: object) -> list[str]:
    return list(dict.fromkeys(map(_text, values if isinstance(values, list) else [values])))


def _text(value: object) -> str:
    return f"[{','.join(map(_text, value))}]" if isinstance(value, list) else str(value)


def _cells(axes: dict[str, list[str]], fixed: dict[str, str], sweep_path: Path) -> list[Cell]:
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise AudioanomError(f"the grid has {count} cells, and the limit is {MAX_CELLS}")
    cells = []
    for combination in itertools.product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        keys = fixed | values
        beside = sweep_path.parent / (name := keys.pop("config"))
        path = beside if beside.is_file() else find_config(name)
        cells.append(Cell(values, path, [f"{key}={value}" for key, value in keys.items()]))
    if len({cell.name.lower() for cell in cells}) < len(cells):
        raise AudioanomError("two values in the grid differ only in case or punctuation")
    return cells


def _first_valid(cells: Sequence[Cell]) -> RunConfig:
    """A mistake that every cell shares stops the sweep; any other fails only its own cells."""
    errors = []
    for cell in cells:
        try:
            return cell.load()
        except AudioanomError as error:
            errors.append(error)
    raise errors[0]
