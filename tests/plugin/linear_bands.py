"""A network from another package, for the five distortions."""

from dataclasses import dataclass

from torch import nn

from audioanom.classifiers.config import FilterBankConfig
from audioanom.classifiers.filter_banks import BANDS, FilterBanks


@dataclass
class LinearBandsConfig(FilterBankConfig):
    network_class = f"{__name__}:LinearBands"


class LinearBands(nn.Module):
    def __init__(self, classes, channels):
        super().__init__()
        self.features = FilterBanks()
        self.head = nn.Sequential(nn.Linear(BANDS, channels), nn.Linear(channels, classes))

    def forward(self, audio):
        return self.head(self.features(audio).mean(dim=1))
