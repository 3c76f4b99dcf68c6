"""TCAN's convolutional and recurrent baselines."""

from dataclasses import dataclass

from audioanom.classifiers.config import Channels, FilterBankConfig


@dataclass
class CNNConfig(FilterBankConfig):
    network_class = f"{__name__}.networks:SentenceCNN"


@dataclass
class LSTMConfig(FilterBankConfig):
    network_class = f"{__name__}.networks:AttentiveLSTM"

    channels: Channels = 200
