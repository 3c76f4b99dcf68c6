"""The recurrent baseline: a bidirectional LSTM, pooled over time by attention."""

import torch
from torch import Tensor, nn

from audioanom.classifiers.filter_banks import BANDS, FilterBanks


class AttentiveLSTM(nn.Module):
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
