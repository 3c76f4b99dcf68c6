"""Everything about a model but its weights."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

from audioanom.audio import faults
from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.nets import DetectorSizes, FaultSizes, Sizes, build_network, make_sizes

MAX_LOOKAHEAD_S = 2.0
SMOOTHING_REACH = 2.5  # in standard deviations
RATE_LIMITS = (4_000, 192_000)
STRETCH_LIMITS_S = (0.5, 10.0)
MAX_SCENES = 1000
METHODS = ("error_spectrum", "monitor", "reconstruction")
SPOTTER_FRAMES_AHEAD = 7


@dataclass
class Scoring:
    method: str = "error_spectrum"
    frame_s: float = 0.064
    bands: int = 96
    background_before_s: float = 8.0
    background_after_s: float = 0.8
    smoothing_s: float = 0.3
    false_alarms_per_hour: float = 1.0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("scoring.method", self.method, METHODS)
        require_between("scoring.frame_s", self.frame_s, 0.016, 0.25)
        require_between("scoring.bands", self.bands, 1, 256)
        require_between("scoring.background_before_s", self.background_before_s, 1, 120)
        require_between("scoring.background_after_s", self.background_after_s, 0, MAX_LOOKAHEAD_S)
        require_between("scoring.smoothing_s", self.smoothing_s, 0, MAX_LOOKAHEAD_S)
        require_between("scoring.false_alarms_per_hour", self.false_alarms_per_hour, 1e-4, 600)
        ahead = SMOOTHING_REACH * self.smoothing_s
        if self.method == "monitor":
            ahead = max(ahead, SPOTTER_FRAMES_AHEAD * self.frame_s + self.smoothing_s)
        # The last two terms are for whole frames, and for the reader.
        if (ahead := ahead + self.background_after_s + 4 * self.frame_s + 0.18) > MAX_LOOKAHEAD_S:
            raise AudioanomError(
                f"scoring would look {ahead:.2f} s ahead, and the limit is {MAX_LOOKAHEAD_S:g} s: "
                "lower scoring.background_after_s, scoring.smoothing_s or scoring.frame_s"
            )

    def require_suits(self, network: Sizes) -> None:
        if not isinstance(network, DetectorSizes) or self.method != network.method:
            raise AudioanomError(f"scoring.method {self.method} cannot score {network.name}")


@dataclass
class DetectorSettings:
    network: Sizes
    sample_rate: int
    gain: float  # applied before anything else
    scoring: Scoring
    bf16: bool  # trained in bfloat16; WaveNet and the CAE score in it where that is fast
    scene: str | None  # as in the config
    synthetic: bool
    scenes: list[str] = field(default_factory=list)  # when it is conditioned on several

    def __post_init__(self) -> None:
        require_between("the sample rate", self.sample_rate, *RATE_LIMITS)
        require_between("the gain", self.gain, 1e-12, 1e12)
        require_between("the number of scenes", len(self.scenes), 0, MAX_SCENES)
        self.scoring.require_suits(self.network)

    def build_network(self) -> Any:
        bands = {} if self.scoring.method == "error_spectrum" else {"bands": self.scoring.bands}
        return build_network(self.network, scenes=len(self.scenes), **bands)

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        return cls(**_fields_of(cls, plain | {"scoring": Scoring(**plain["scoring"])}))


@dataclass
class ClassifierSettings:
    network: Sizes
    labels: list[str]
    sample_rate: int
    stretch_s: float  # the length of the clips it learned from
    bf16: bool
    snr_db: list[float]  # lowest and highest
    mixing: str | None  # None with real-world faults
    synthetic: bool

    def __post_init__(self) -> None:
        require_between("the sample rate", self.sample_rate, *RATE_LIMITS)
        require_between("the stretch", self.stretch_s, *STRETCH_LIMITS_S)
        if self.finds_faults and self.labels != list(faults.LABELS):
            raise ValueError("its labels are not the faults")

    @property
    def finds_faults(self) -> bool:
        return isinstance(self.network, FaultSizes)

    def build_network(self) -> Any:
        return build_network(self.network, classes=len(self.labels))

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        return cls(**_fields_of(cls, plain))


def _fields_of(settings: type, plain: dict[str, Any]) -> dict[str, Any]:
    values = {one.name: plain[one.name] for one in fields(settings)}
    return values | {"network": make_sizes(**plain["network"])}
