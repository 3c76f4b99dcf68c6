"""`monitor`'s network: it learns to tell a place's own sounds from intrusions mixed into them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.detectors.monitor import FRAMES_AHEAD, LAYERS
from audioanom.detectors.scene_bias import SceneBias

VIEWS = 3  # of each band


class Spotter(nn.Module):
    context_after = FRAMES_AHEAD
    context_before = sum(2 * dilation - ahead for dilation, ahead in LAYERS)

    def __init__(self, channels: int, bands: int = 96, scenes: int = 1) -> None:
        super().__init__()
        self.spectrum = nn.Linear(VIEWS * bands, 2 * channels)
        self.scene_bias = SceneBias(scenes, 2 * channels)
        self.input = nn.Linear(2 * channels + 1, channels)
        self.layers = nn.ModuleList(
            nn.Conv1d(channels, channels, 3, dilation=dilation) for dilation, _ in LAYERS
        )
        self.output = nn.Conv1d(channels, 1, 1)

    def forward(self, features: Tensor, scene: Tensor | None = None) -> Tensor:
        """(batch, frames, VIEWS * bands + 1) to the logit of an intrusion, (batch, frames)."""
        views, distance = features[..., :-1], features[..., -1:]
        hidden = self.scene_bias(self.spectrum(views), scene).relu()
        signal = self.input(torch.cat([hidden, distance], dim=2)).mT
        for layer, (dilation, ahead) in zip(self.layers, LAYERS, strict=True):
            signal = signal + layer(F.pad(signal.relu(), (2 * dilation - ahead, ahead)))
        return self.output(signal.relu())[:, 0].float()

    def loss(self, features: Tensor, scene: Tensor, intruded: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self(features, scene), intruded)
