"""The table of networks and their sizes. It imports no torch, so configs are checked quickly."""

from dataclasses import asdict, dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from audioanom.errors import require_between, unknown

if TYPE_CHECKING:
    from audioanom.nets.predictor import Predictor


@dataclass
class Sizes:
    name: str


@dataclass
class WaveNetSizes(Sizes):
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


@dataclass
class CAESizes(Sizes):
    name: str = "cae"
    first_channels: int = 8
    encoding_channels: int = 32

    def __post_init__(self) -> None:
        require_between("model.first_channels", self.first_channels, 1, 256)
        require_between("model.encoding_channels", self.encoding_channels, 1, 8192)


# model.name, which is also the module's name: its sizes and its class
NETWORKS: dict[str, tuple[type[Sizes], str]] = {
    "wavenet": (WaveNetSizes, "WaveNet"),
    "cae": (CAESizes, "CAE"),
}


def sizes_class(name: object) -> type[Sizes]:
    if not isinstance(name, str) or name not in NETWORKS:
        raise unknown("model.name", name, NETWORKS)
    return NETWORKS[name][0]


def build_network(sizes: Sizes) -> "Predictor":
    arguments = asdict(sizes)
    name = arguments.pop("name")
    return getattr(import_module(f"{__name__}.{name}"), NETWORKS[name][1])(**arguments)
