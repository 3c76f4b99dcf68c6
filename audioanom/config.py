"""Every config key, with its type and default."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from platformdirs import user_cache_path

from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.inference.settings import RATE_LIMITS, Scoring
from audioanom.nets import Sizes, WaveNetSizes

SCHEDULES = ("constant", "cosine")


def _absolute(key: str, folder: str | None) -> str | None:
    if folder == "":  # an unset shell variable must not turn into the default
        raise AudioanomError(f"{key} is empty; give a folder, or leave the key out")
    return folder and str(Path(folder).expanduser().absolute())


@dataclass
class Corpus:
    root: str | None = None  # None is the synthetic beach
    scene: str | None = None  # None is the model's own
    cache_dir: str | None = None

    def __post_init__(self) -> None:
        self.root = _absolute("data.root", self.root)
        self.cache_dir = _absolute("data.cache_dir", self.cache_dir)
        if self.root and not Path(self.root).is_dir():
            raise AudioanomError(
                f"data.root {self.root} is not a folder; give the one that holds the corpus"
            )

    @property
    def cache(self) -> Path:
        return Path(self.cache_dir or user_cache_path("audioanom"))


@dataclass
class Data(Corpus):
    scene: str = "beach"
    batch_size: int = 8
    workers: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("data.batch_size", self.batch_size, 1, 65536)
        require_between("data.workers", self.workers, 0, 256)


@dataclass
class Audio:
    sample_rate: int = 16000
    target_rms: float | None = 0.03  # None leaves the level as recorded

    def __post_init__(self) -> None:
        require_between("audio.sample_rate", self.sample_rate, *RATE_LIMITS)
        if self.target_rms is not None:
            require_between("audio.target_rms", self.target_rms, 1e-4, 1)


@dataclass
class Optimizer:
    lr: float = 1e-3
    schedule: str = "cosine"

    def __post_init__(self) -> None:
        if not 0 < self.lr < float("inf"):
            raise AudioanomError(f"optimizer.lr must be above 0, not {self.lr}")
        if self.schedule not in SCHEDULES:
            raise unknown("optimizer.schedule", self.schedule, SCHEDULES)


@dataclass
class EvaluationConfig:
    data: Corpus = field(default_factory=Corpus)
    output_dir: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.output_dir = _absolute("output_dir", self.output_dir)
        require_between("seed", self.seed, 0, 2**32 - 1)


@dataclass
class Config(EvaluationConfig):
    data: Data = field(default_factory=Data)
    audio: Audio = field(default_factory=Audio)
    model: Sizes = field(default_factory=WaveNetSizes)
    optimizer: Optimizer = field(default_factory=Optimizer)
    scoring: Scoring = field(default_factory=Scoring)
    trainer: dict[str, Any] = field(default_factory=dict)  # checked against Lightning's Trainer

    def stored(self) -> dict[str, Any]:
        """What reruns this fit, into a new folder."""
        return {key: value for key, value in asdict(self).items() if key != "output_dir"}

    def to_yaml(self) -> str:
        return OmegaConf.to_yaml(self.stored())
