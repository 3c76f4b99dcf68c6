"""Everything about a model but its tensors. It imports no torch, so configs are checked quickly."""

from dataclasses import asdict, dataclass, field
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar

from annotated_types import MaxLen

from audioanom.validation import Section, between

MAX_LOOKAHEAD_S = 2.0
SMOOTHING_REACH = 2.5  # standard deviations on each side, which hold 99% of a Gaussian
CLIP_LIMITS_S = (0.5, 10.0)

SampleRate = Annotated[int, between(4_000, 192_000)]
ClipSeconds = Annotated[float, between(*CLIP_LIMITS_S)]


@dataclass
class ModelConfig(Section):
    """The `model.*` keys. A subclass adds its sizes as fields, and fills in the class variables."""

    task: ClassVar[str]  # detection, distortions or faults
    network_class: ClassVar[str | None] = None  # as "module:Class", so that it is imported late
    defaults: ClassVar[dict[str, Any]] = {}  # for keys of other sections, such as optimizer.lr

    name: str

    def build_network(self, **data_sizes: int) -> Any:
        """The network gets every field but `name`, and `data_sizes`. None if there is none."""
        sizes = {key: value for key, value in asdict(self).items() if key != "name"}
        return self.network_class and resolve_name(self.network_class)(**sizes, **data_sizes)


@dataclass
class Scoring(Section):
    method: str = "error_spectrum"  # set by the model
    frame_s: Annotated[float, between(0.016, 0.25)] = 0.064
    bands: Annotated[int, between(1, 256)] = 96
    background_before_s: Annotated[float, between(1, 120)] = 8.0
    background_after_s: Annotated[float, between(0, MAX_LOOKAHEAD_S)] = 0.8
    smoothing_s: Annotated[float, between(0, MAX_LOOKAHEAD_S)] = 0.3
    false_alarms_per_hour: Annotated[float, between(1e-4, 600)] = 1.0


@dataclass
class DetectorSettings(Section):
    network: ModelConfig
    sample_rate: SampleRate
    gain: Annotated[float, between(1e-12, 1e12)]  # applied before anything else
    scoring: Scoring
    bf16: bool  # it trained in bfloat16
    scene: str | None  # as in the config
    synthetic: bool
    scenes: Annotated[list[str], MaxLen(1000)] = field(default_factory=list)  # if it has several


@dataclass
class ClassifierSettings(Section):
    network: ModelConfig
    labels: list[str]
    sample_rate: SampleRate
    stretch_s: ClipSeconds  # the length of the clips it learned from
    bf16: bool
    snr_db: list[float]  # lowest and highest
    mixing: str | None  # None with real-world faults
    synthetic: bool
