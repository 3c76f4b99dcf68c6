"""WaveNet and the CAE (Rushe and Mac Namee, ICASSP 2019), which estimate the waveform itself.

The defaults are small networks that train in about a minute on two cores, whatever the amount of
audio. `configs/paper/` has the paper's sizes and schedules.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from audioanom.detectors.config import DetectorConfig
from audioanom.errors import require_between
from audioanom.validation import between

MAX_RECEPTIVE_FIELD = 2**18  # samples
# From these sizes on, a run is long enough to win back the time spent compiling.
COMPILE_GPU_STEPS, COMPILE_GPU_CHANNELS, COMPILE_CPU_WINDOWS = 3000, 128, 40_000


@dataclass
class WaveformConfig(DetectorConfig):
    """For any network that is a `Predictor`."""

    scorer_class = f"{__name__}.scorer:ErrorSpectrumScorer"
    scoring_method = "error_spectrum"
    can_restrict_band = True
    can_ignore_gain = True  # it always does, since it compares with the last seconds


@dataclass
class WaveNetConfig(WaveformConfig):
    network_class = f"{__name__}.wavenet:WaveNet"
    defaults: ClassVar = {
        "optimizer": {"lr": 1e-2},
        "trainer": {"max_epochs": 4, "limit_train_batches": 200, "limit_val_batches": 30},
    }

    stacks: Annotated[int, between(1, 16)] = 1
    layers_per_stack: Annotated[int, between(1, 14)] = 8
    kernel_size: Annotated[int, between(2, 16)] = 3
    residual_channels: Annotated[int, between(1, 2048)] = 16
    skip_channels: Annotated[int, between(1, 4096)] = 32

    def __post_init__(self) -> None:
        reach = self.stacks * (self.kernel_size - 1) * (2**self.layers_per_stack - 1)
        require_between("WaveNet's receptive field", reach + 1, 1, MAX_RECEPTIVE_FIELD)

    def is_worth_compiling(self, device_type: str, steps: float, batch_size: int) -> bool:
        if device_type == "cuda":
            return self.residual_channels >= COMPILE_GPU_CHANNELS and steps >= COMPILE_GPU_STEPS
        return device_type == "cpu" and steps * batch_size >= COMPILE_CPU_WINDOWS


@dataclass
class CAEConfig(WaveformConfig):
    network_class = f"{__name__}.cae:CAE"
    defaults: ClassVar = {
        "data": {"batch_size": 16},
        "optimizer": {"lr": 3e-3},
        "trainer": {"max_epochs": 6, "limit_train_batches": 150, "limit_val_batches": 30},
    }

    first_channels: Annotated[int, between(1, 256)] = 8
    encoding_channels: Annotated[int, between(1, 8192)] = 32
