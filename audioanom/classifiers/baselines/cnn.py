"""The CNN baseline: a sentence classifier (Kim, 2014) with frames for words."""

import torch
from torch import Tensor, nn

from audioanom.classifiers.filter_banks import BANDS, FilterBanks

WIDTHS = (3, 4, 5)


class SentenceCNN(nn.Module):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.features = FilterBanks()
        self.convs = nn.ModuleList(nn.Conv1d(BANDS, channels, width) for width in WIDTHS)
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(len(WIDTHS) * channels, classes))

    def forward(self, audio: Tensor) -> Tensor:
        features = self.features(audio).mT  # (batch, bands, frames)
        return self.head(torch.cat([conv(features).amax(dim=2) for conv in self.convs], 1).relu())
