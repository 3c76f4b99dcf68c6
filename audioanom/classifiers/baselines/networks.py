"""The networks of TCAN's baselines."""

import torch
from torch import Tensor, nn

from audioanom.classifiers.filter_banks import BANDS, FilterBanks

WIDTHS = (3, 4, 5)  # frames, as in Kim's paper


class SentenceCNN(nn.Module):
    """A sentence classifier (Kim, 2014) with frames for words."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.features = FilterBanks()
        self.convs = nn.ModuleList(nn.Conv1d(BANDS, channels, width) for width in WIDTHS)
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(len(WIDTHS) * channels, classes))

    def forward(self, audio: Tensor) -> Tensor:
        features = self.features(audio).mT  # (batch, bands, frames)
        return self.head(torch.cat([conv(features).amax(dim=2) for conv in self.convs], 1).relu())


class AttentiveLSTM(nn.Module):
    """A bidirectional LSTM, pooled over time by attention."""

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.features = FilterBanks()
        self.lstm = nn.LSTM(BANDS, channels, batch_first=True, bidirectional=True)
        self.relevance = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.Tanh(), nn.Linear(channels, 1, bias=False)
        )
        self.head = nn.Linear(2 * channels, classes)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):  # not every CPU has a bf16 LSTM
            states, _ = self.lstm(self.features(audio))  # (batch, frames, 2 * channels)
        return self.head((states * self.relevance(states).softmax(dim=1)).sum(dim=1))
