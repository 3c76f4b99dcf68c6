"""TCAN, and the two temporal convolutional networks that it is compared with."""

from dataclasses import dataclass
from typing import Annotated, Literal

from audioanom.classifiers.config import FilterBankConfig
from audioanom.validation import between

Dilation = Literal[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]


@dataclass
class TCNConfig(FilterBankConfig):
    network_class = f"{__name__}.network:TCN"

    kernel_size: Annotated[int, between(1, 64)] = 6
    max_dilation: Dilation = 32


@dataclass
class TCANConfig(TCNConfig):
    network_class = f"{__name__}.network:TCAN"

    max_dilation: Dilation = 8
    scale_attention: bool = False  # divide its logits by the square root of the channels


@dataclass
class ParallelTCNConfig(TCANConfig):
    network_class = f"{__name__}.network:ParallelTCN"
