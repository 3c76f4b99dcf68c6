"""Everything about a model but its weights."""

from dataclasses import dataclass, fields
from typing import Any, Self

from audioanom.errors import AudioanomError, require_between, unknown
from audioanom.nets import Sizes, make_sizes

MAX_LOOKAHEAD_S = 2.0
SMOOTHING_REACH = 2.5  # in standard deviations
RATE_LIMITS = (4_000, 192_000)
STRETCH_LIMITS_S = (0.5, 10.0)


@dataclass
class Scoring:
    method: str = "error_spectrum"
    frame_s: float = 0.064
    bands: int = 96
    background_before_s: float = 8.0
    background_after_s: float = 0.8
    smoothing_s: float = 0.3

    def __post_init__(self) -> None:
        if self.method != "error_spectrum":
            raise unknown("scoring.method", self.method, ["error_spectrum"])
        require_between("scoring.frame_s", self.frame_s, 0.016, 0.25)
        require_between("scoring.bands", self.bands, 1, 256)
        require_between("scoring.background_before_s", self.background_before_s, 1, 120)
        require_between("scoring.background_after_s", self.background_after_s, 0, MAX_LOOKAHEAD_S)
        require_between("scoring.smoothing_s", self.smoothing_s, 0, MAX_LOOKAHEAD_S)
        # The network, the resampler and the three-frame average need the last two terms.
        ahead = self.background_after_s + SMOOTHING_REACH * self.smoothing_s
        if (ahead := ahead + 4 * self.frame_s + 0.18) > MAX_LOOKAHEAD_S:
            raise AudioanomError(
                f"scoring would look {ahead:.2f} s ahead, and the limit is {MAX_LOOKAHEAD_S:g} s: "
                "lower scoring.background_after_s, scoring.smoothing_s or scoring.frame_s"
            )


@dataclass
class DetectorSettings:
    network: Sizes
    sample_rate: int
    gain: float  # applied before μ-law
    scoring: Scoring
    bf16: bool  # trained in bfloat16, and scored in it where that is fast
    scene: str
    synthetic: bool

    def __post_init__(self) -> None:
        require_between("the sample rate", self.sample_rate, *RATE_LIMITS)
        require_between("the gain", self.gain, 1e-12, 1e12)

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
    mixing: str
    synthetic: bool

    def __post_init__(self) -> None:
        require_between("the sample rate", self.sample_rate, *RATE_LIMITS)
        require_between("the stretch", self.stretch_s, *STRETCH_LIMITS_S)

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        return cls(**_fields_of(cls, plain))


def _fields_of(settings: type, plain: dict[str, Any]) -> dict[str, Any]:
    values = {field.name: plain[field.name] for field in fields(settings)}
    return values | {"network": make_sizes(**plain["network"])}
