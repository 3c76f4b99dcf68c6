"""The config keys, with their types and defaults. Those under `data` are in `config_data.py`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from omegaconf import OmegaConf

from audioanom.config_data import (
    CorpusData,
    Data,
    FaultData,
    SceneData,
    SpeechData,
    absolute_folder,
)
from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.inference.settings import RATE_LIMITS, ClassifierSettings, Scoring
from audioanom.nets import SPEECH_RATE, Sizes

SCHEDULES = ("constant", "cosine", "exponential")
HARMLESS_KEYS = {"data.workers", "data.cache_dir", "trainer.enable_progress_bar"}  # to a result


def flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_section = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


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
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.lr < float("inf"):
            raise AudioanomError(f"optimizer.lr must be above 0, not {self.lr}")
        if self.schedule not in SCHEDULES:
            raise unknown("optimizer.schedule", self.schedule, SCHEDULES)
        require_between("optimizer.weight_decay", self.weight_decay, 0, 10)


@dataclass
class EvaluationConfig:
    data: Data
    output_dir: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.output_dir = absolute_folder("output_dir", self.output_dir)
        require_between("seed", self.seed, 0, 2**32 - 1)


@dataclass(kw_only=True)
class Config(EvaluationConfig):
    main_metric: ClassVar[str]
    model: Sizes
    optimizer: Optimizer = field(default_factory=Optimizer)
    trainer: dict[str, Any] = field(default_factory=dict)  # checked against Lightning's Trainer

    def stored(self) -> dict[str, Any]:
        """What reruns this fit, into a new folder."""
        return {key: value for key, value in asdict(self).items() if key != "output_dir"}

    def difference_from(self, earlier: dict[str, Any]) -> str | None:
        """The first key that would make this another run than the one `earlier` was stored for."""
        before, now = flattened(earlier), flattened(self.stored())
        # Keys that a later release adds are in no earlier run.
        keys = before.keys() | {key for key in now if key.startswith("trainer.")}
        for key in sorted(keys - HARMLESS_KEYS):
            if before.get(key) != now.get(key):
                return f"{key}={now.get(key)}: the run has {before.get(key)}"
        return None

    def to_yaml(self) -> str:
        return OmegaConf.to_yaml(self.stored())


@dataclass(kw_only=True)
class DetectorConfig(Config):
    main_metric: ClassVar[str] = "test/auc"
    data: SceneData = field(default_factory=SceneData)
    audio: Audio = field(default_factory=Audio)
    scoring: Scoring = field(default_factory=Scoring)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scoring.require_suits(self.model)


@dataclass(kw_only=True)
class _SpeechConfig(Config):
    data: CorpusData

    def settings(self, labels: Sequence[str], bf16: bool) -> ClassifierSettings:
        return ClassifierSettings(
            network=self.model,
            labels=list(labels),
            sample_rate=SPEECH_RATE,
            stretch_s=self.data.clip_s,
            bf16=bf16,
            snr_db=self.data.snr_range,
            mixing=getattr(self.data, "mixing", None),
            synthetic=not self.data.root,
        )


@dataclass(kw_only=True)
class ClassifierConfig(_SpeechConfig):
    main_metric: ClassVar[str] = "test/accuracy"
    data: SpeechData = field(default_factory=SpeechData)


@dataclass(kw_only=True)
class FaultConfig(_SpeechConfig):
    main_metric: ClassVar[str] = "test/macro_f1"
    data: FaultData = field(default_factory=FaultData)
