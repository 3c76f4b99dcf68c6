"""From a YAML file and `key=value` overrides to a checked config, or to one clear line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from audioanom.config import ClassifierConfig, Config, DetectorConfig, EvaluationConfig, FaultConfig
from audioanom.config_data import Data, SceneData
from audioanom.config_text import parse_overrides, read_config
from audioanom.errors import AudioanomError, first_line, unknown
from audioanom.files import typed_path
from audioanom.inference.settings import Scoring
from audioanom.nets import DetectorSizes, FaultSizes, make_sizes
from audioanom.run_folder import CONFIG_FILE

RECIPE_KEYS = (
    *("model", "optimizer", "trainer", "audio.target_rms", "data.batch_size", "scoring.method"),
    *("scoring.frame_s", "scoring.bands", "scoring.smoothing_s", "scoring.background_before_s"),
)

Schema = TypeVar("Schema", bound=EvaluationConfig)


def packaged_configs() -> dict[str, Path]:
    package = Path(__file__).parent
    # Inside the package in a wheel, and beside it in a checkout.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {p.relative_to(folder).with_suffix("").as_posix(): p for p in folder.rglob("*.yaml")}


def find_config(name: str) -> Path:
    if (path := typed_path(name)).is_file():
        return path
    packaged = packaged_configs()
    if (short := name.removeprefix("configs/").removesuffix(".yaml")) not in packaged:
        raise AudioanomError(
            f"config '{name}' is neither a file nor one of: {', '.join(sorted(packaged))}"
        )
    return packaged[short]


def load_config(path: Path, overrides: Sequence[str] = ()) -> Config:
    with _one_line_errors():
        base, changes = read_config(path), parse_overrides(overrides)
        if "grid" in base:
            raise AudioanomError(f"{path} is a sweep; run it with audioanom sweep")
        base_name = OmegaConf.select(base, "model.name", default="wavenet")
        name = OmegaConf.select(changes, "model.name", default=base_name)
        sizes, layers = make_sizes(name), [base, changes]
        if name != base_name:
            base.pop("model", None)  # its sizes are another network's
        if isinstance(sizes, FaultSizes):
            return _validated(FaultConfig(model=sizes), *layers)
        if not isinstance(sizes, DetectorSizes):
            return _validated(ClassifierConfig(model=sizes), *layers)
        is_other_kind = getattr(make_sizes(base_name), "method", sizes.method) != sizes.method
        if is_other_kind:
            layers[0] = _parts(base)[1]
        if is_other_kind or name in packaged_configs():
            own = packaged_configs().get(name) or packaged_configs()[f"{name}_beach"]
            layers.insert(0, _parts(read_config(own))[0])
        return _validated(DetectorConfig(model=sizes, scoring=Scoring(sizes.method)), *layers)


def _parts(config: DictConfig) -> tuple[DictConfig, DictConfig]:
    """How a detector is trained and scored, and the rest: its data, and what is asked of it."""
    recipe, rest = OmegaConf.create(), config.copy()
    for key in RECIPE_KEYS:
        section, _, name = key.rpartition(".")
        if isinstance(parent := OmegaConf.select(rest, section), DictConfig) and name in parent:
            OmegaConf.update(recipe, key, parent.pop(name))
    return recipe, rest


def load_evaluation_config(model: Path, data: Data, overrides: Sequence[str]) -> EvaluationConfig:
    """`data` holds the defaults, and a run folder's own data and seed replace them."""
    with _one_line_errors():
        stored = read_config(model / CONFIG_FILE) if (model / CONFIG_FILE).is_file() else {}
        base = OmegaConf.create({key: stored[key] for key in ("data", "seed") if key in stored})
        changes = parse_overrides(overrides)
        root = isinstance(data, SceneData) and OmegaConf.select(changes, "data.root")
        # No part of audio that the model never trained on need be kept from the test.
        if root and str(typed_path(root).absolute()) != OmegaConf.select(base, "data.root"):
            OmegaConf.update(base, "data.test_root", root)
        return _validated(EvaluationConfig(data), base, changes)


def _validated(defaults: Schema, *layers: DictConfig) -> Schema:
    for layer in layers:
        _check_keys(OmegaConf.to_container(layer), defaults)
    return cast(Schema, OmegaConf.to_object(OmegaConf.merge(defaults, *layers)))


def _check_keys(given: object, defaults: Any, prefix: str = "") -> None:
    if not isinstance(given, Mapping):
        raise AudioanomError(f"{prefix[:-1]} is a section: write {prefix}KEY=value, not '{given}'")
    if not is_dataclass(defaults):
        return
    names = [field.name for field in fields(defaults)]
    for key, value in given.items():
        if key not in names:
            raise unknown("key", f"{prefix}{key}", (prefix + name for name in names))
        if is_dataclass(section := getattr(defaults, key)) or isinstance(section, dict):
            _check_keys(value, section, f"{prefix}{key}.")


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise AudioanomError(f"{error.full_key or 'config'}: {first_line(error)}") from error
