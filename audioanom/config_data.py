"""The `data.*` keys of each kind of model, with their types and defaults."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.files import typed_path
from audioanom.inference.settings import STRETCH_LIMITS_S

MIXINGS = ("overlay", "residual")


def absolute_folder(key: str, folder: str | None) -> str | None:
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
        self.root = absolute_folder("data.root", self.root)
        self.cache_dir = absolute_folder("data.cache_dir", self.cache_dir)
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
        self.test_root = absolute_folder("data.test_root", self.test_root)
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
        self.backgrounds = absolute_folder("data.backgrounds", self.backgrounds)
        _require_exists("data.backgrounds", self.backgrounds)
        require_between("data.epoch_clips", self.epoch_clips, 2, 1e7)
        require_between("data.test_clips", self.test_clips, 2, 1e6)
