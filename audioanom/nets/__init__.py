"""The table of networks and their sizes. It imports no torch, so configs are checked quickly."""

from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, ClassVar

from audioanom.errors import AudioanomError, require_between, unknown

SPEECH_RATE = 16000


@dataclass
class Sizes:
    name: str


@dataclass
class DetectorSizes(Sizes):
    method: ClassVar[str] = "error_spectrum"  # how it is scored


@dataclass
class WaveNetSizes(DetectorSizes):
    name: str = "wavenet"
    stacks: int = 1
    layers_per_stack: int = 8
    kernel_size: int = 3
    residual_channels: int = 16
    skip_channels: int = 32

    def __post_init__(self) -> None:
        require_between("model.stacks", self.stacks, 1, 16)
        require_between("model.layers_per_stack", self.layers_per_stack, 1, 14)
        require_between("model.kernel_size", self.kernel_size, 2, 16)
        require_between("model.residual_channels", self.residual_channels, 1, 2048)
        require_between("model.skip_channels", self.skip_channels, 1, 4096)
        reach = self.stacks * (self.kernel_size - 1) * (2**self.layers_per_stack - 1)
        require_between("WaveNet's receptive field", reach + 1, 1, 2**18)


@dataclass
class CAESizes(DetectorSizes):
    name: str = "cae"
    first_channels: int = 8
    encoding_channels: int = 32

    def __post_init__(self) -> None:
        require_between("model.first_channels", self.first_channels, 1, 256)
        require_between("model.encoding_channels", self.encoding_channels, 1, 8192)


@dataclass
class SpotterSizes(DetectorSizes):
    method: ClassVar[str] = "monitor"
    channels: int = 32

    def __post_init__(self) -> None:
        require_between("model.channels", self.channels, 1, 2048)


@dataclass
class DenseSizes(DetectorSizes):
    method: ClassVar[str] = "reconstruction"
    channels: int = 128
    encoding_channels: int = 8

    def __post_init__(self) -> None:
        require_between("model.channels", self.channels, 1, 4096)
        require_between("model.encoding_channels", self.encoding_channels, 1, 4096)


@dataclass
class ClassifierSizes(Sizes):
    """A classifier's network takes (batch, time) speech at `SPEECH_RATE`, and gives logits."""

    channels: int = 64

    def __post_init__(self) -> None:
        require_between("model.channels", self.channels, 1, 2048)


@dataclass
class TCNSizes(ClassifierSizes):
    kernel_size: int = 6
    max_dilation: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("model.kernel_size", self.kernel_size, 1, 64)
        if self.max_dilation not in (choices := [2**n for n in range(11)]):
            raise AudioanomError(
                f"model.max_dilation must be one of {choices}, not {self.max_dilation}"
            )


@dataclass
class TCANSizes(TCNSizes):
    max_dilation: int = 8
    scale_attention: bool = False  # divide its logits by the square root of the channels


@dataclass
class LSTMSizes(ClassifierSizes):
    channels: int = 200


@dataclass
class FaultSizes(ClassifierSizes):
    """Its labels are real-world faults, and any number of them can be present."""

    channels: int = 112


# model.name: its sizes, and its module and class in this package
NETWORKS: dict[str, tuple[type[Sizes], str]] = {
    "monitor": (SpotterSizes, "spotter.Spotter"),
    "dcase_ae": (DenseSizes, "dense_autoencoder.DenseAutoencoder"),
    "wavenet": (WaveNetSizes, "wavenet.WaveNet"),
    "cae": (CAESizes, "cae.CAE"),
    "tcan": (TCANSizes, "tcn.TCAN"),
    "tcn_parallel": (TCANSizes, "tcn.ParallelTCN"),
    "tcn": (TCNSizes, "tcn.TCN"),
    "cnn": (ClassifierSizes, "cnn.SentenceCNN"),
    "lstm_att": (LSTMSizes, "lstm.AttentiveLSTM"),
    "diagnoser": (ClassifierSizes, "diagnoser.Diagnoser"),
    "fault_finder": (FaultSizes, "fault_finder.FaultFinder"),
}


def make_sizes(name: object, **values: Any) -> Sizes:
    if not isinstance(name, str) or name not in NETWORKS:
        raise unknown("model.name", name, NETWORKS)
    return NETWORKS[name][0](name, **values)


def build_network(sizes: Sizes, **extra: int) -> Any:
    """`extra` is what the data decides: `classes`, or a detector's `scenes` and `bands`."""
    arguments = asdict(sizes) | extra
    del arguments["name"]
    module, _, name = NETWORKS[sizes.name][1].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), name)(**arguments)
