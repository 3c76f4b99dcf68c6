"""Our classifier of distortions: a small temporal network on the waveform's fine structure."""

import torch
from torch import Tensor, nn

from audioanom.classifiers.distortions.features import FEATURES, fine_structure
from audioanom.classifiers.layers import residual_branch

LAYERS = ((1, 1), (3, 1), (3, 2), (3, 4))  # kernel size and dilation


class Diagnoser(nn.Module):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.input = nn.Sequential(nn.BatchNorm1d(FEATURES), nn.Conv1d(FEATURES, channels, 1))
        self.blocks = nn.ModuleList(residual_branch(channels, *layer) for layer in LAYERS)
        self.relevance = nn.Conv1d(channels, channels, 1)
        self.head = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.ReLU(), nn.Linear(channels, classes)
        )

    def forward(self, audio: Tensor) -> Tensor:
        with torch.autocast(audio.device.type, enabled=False):
            features = fine_structure(audio)
        signal = self.input(features.mT)  # (batch, channels, frames)
        for block in self.blocks:
            signal = signal + block(signal)
        # A faint distortion may show in a few frames only, so attention pools each channel too.
        picked = (signal * self.relevance(signal).softmax(dim=2)).sum(dim=2)
        return self.head(torch.cat([signal.mean(dim=2), picked], dim=1))
