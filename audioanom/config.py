"""Every config key, with its type and default."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from omegaconf import OmegaConf
from platformdirs import user_cache_path

from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.files import typed_path
from audioanom.inference.settings import RATE_LIMITS, STRETCH_LIMITS_S, ClassifierSettings, Scoring
from audioanom.nets import SPEECH_RATE, Sizes

SCHEDULES = ("constant", "cosine", "exponential")
MIXINGS = ("overlay", "residual")
HARMLESS_KEYS = {"data.workers", "data.cache_dir", "trainer.enable_progress_bar"}  # to a result


def flattened(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        is_section = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _absolute(key: str, folder: str | None) -> str | None:
    if folder == "":  # an unset shell variable must not turn into the default
        raise AudioanomError(f"{key} is empty; give a folder, or leave the key out")
    return folder and str(typed_path(folder).absolute())


def _require_exists(key: str, path: str | None) -> None:
    if path and not Path(path).exists():
        raise AudioanomError(f"{key} {path} is not a folder or a file; give the one with the audio")


@dataclass
class Data:
    root: str | None = None  # None is built-in synthetic audio
    cache_dir: str | None = None
    batch_size: int = 8
    workers: int = 0
    channel: int | None = None  # counted from 1; None mixes them all

    def __post_init__(self) -> None:
        self.root = _absolute("data.root", self.root)
        self.cache_dir = _absolute("data.cache_dir", self.cache_dir)
        _require_exists("data.root", self.root)
        require_between("data.batch_size", self.batch_size, 1, 65536)
        require_between("data.workers", self.workers, 0, 256)

    @property
    def cache(self) -> Path:
        return Path(self.cache_dir or user_cache_path("audioanom"))

    @property
    def name(self) -> str:
        """Every figure names its data."""
        return self.root or "synthetic"


@dataclass
class SceneData(Data):
    scene: str | None = "beach"  # or "all"; None is a folder of one place's recordings
    test_root: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.test_root = _absolute("data.test_root", self.test_root)
        _require_exists("data.test_root", self.test_root)

    @property
    def subject(self) -> str:
        return self.scene or Path(self.name).name


@dataclass
class CorpusData(Data):
    """Clean speech, from which clips are cut and damaged."""

    batch_size: int = 32
    workers: int = 1
    snr_db: Any = 25  # a number, or [lowest, highest]
    clip_s: float = 2.0
    longer_than_s: float = 2.5
    test_utterances: int = 600

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            lowest_db, highest_db = self.snr_range
        except (TypeError, ValueError) as error:
            raise AudioanomError(
                f"data.snr_db must be a number, or a range such as [5,30], not '{self.snr_db}'"
            ) from error
        require_between("data.snr_db", lowest_db, -60, 100)
        require_between("the end of data.snr_db", highest_db, lowest_db, 100)
        require_between("data.clip_s", self.clip_s, *STRETCH_LIMITS_S)
        require_between("data.longer_than_s", self.longer_than_s, self.clip_s, 3600)
        require_between("data.test_utterances", self.test_utterances, 1, 1e9)

    @property
    def snr_range(self) -> list[float]:
        bounds = self.snr_db if isinstance(self.snr_db, list) else [self.snr_db] * 2
        return [float(bound) for bound in bounds]


@dataclass
class SpeechData(CorpusData):
    """With the paper's five distortions."""

    mixing: str = "overlay"
    resampled_share: float = 0.3  # of training clips; without them, files at other rates mislead

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mixing not in MIXINGS:
            raise unknown("data.mixing", self.mixing, MIXINGS)
        require_between("data.resampled_share", self.resampled_share, 0, 1)


@dataclass
class FaultData(CorpusData):
    """With the faults of real recordings."""

    snr_db: Any = field(default_factory=lambda: [0, 20])  # of the fault `noise`
    backgrounds: str | None = None
    epoch_clips: int = 6400
    test_clips: int = 2000  # and as many to calibrate on

    def __post_init__(self) -> None:
        super().__post_init__()
        self.backgrounds = _absolute("data.backgrounds", self.backgrounds)
        _require_exists("data.backgrounds", self.backgrounds)
        require_between("data.epoch_clips", self.epoch_clips, 2, 1e7)
        require_between("data.test_clips", self.test_clips, 2, 1e6)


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
        self.output_dir = _absolute("output_dir", self.output_dir)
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
