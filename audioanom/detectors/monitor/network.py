"""`monitor`'s network: it learns to tell a place's own sounds from intrusions mixed into them.

It is an ensemble whose members are computed side by side, as the groups of each layer. Every
member leaves out other folds of the audio, so that all audio can be scored out of sample.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.detectors.monitor import FRAMES_AHEAD, LAYERS
from audioanom.detectors.scene_bias import SceneBias

SCALINGS = 3  # of each band in the input
MIN_SPLIT = 3  # a single member still leaves out only a third of the audio


class Spotter(nn.Module):
    context_after = FRAMES_AHEAD
    context_before = sum(2 * dilation - ahead for dilation, ahead in LAYERS)

    def __init__(self, channels: int, members: int, bands: int = 96, scenes: int = 1) -> None:
        super().__init__()
        self.members, width = members, members * channels
        self.spectrum = nn.Linear(SCALINGS * bands, 2 * width)
        self.scene_bias = SceneBias(scenes, 2 * width)
        self.input = nn.Linear(2 * channels + 1, width)  # each member has its own rows
        self.layers = nn.ModuleList(
            nn.Conv1d(width, width, 3, dilation=dilation, groups=members) for dilation, _ in LAYERS
        )
        self.output = nn.Conv1d(width, members, 1, groups=members)

    def member_without(self, fold: int) -> int:
        """The member that does not train on a fold; there is none if it is `members` or more."""
        return fold % max(self.members, MIN_SPLIT) if fold >= 0 else self.members

    def forward(self, inputs: Tensor, scene: Tensor | None = None) -> Tensor:
        """(batch, frames, SCALINGS * bands + 1) to intrusion logits, (batch, members, frames)."""
        spectra, distance = inputs[..., :-1], inputs[..., -1:]
        hidden = self.scene_bias(self.spectrum(spectra), scene).relu()
        weight = self.input.weight
        mixing = torch.block_diag(*weight[:, :-1].chunk(self.members))
        signal = F.linear(hidden, mixing, self.input.bias) + distance * weight[:, -1]
        # As an image of one row it stays channels-last, which convolves twice as fast.
        signal = signal.to(hidden.dtype).mT[:, :, None]
        for layer, (dilation, ahead) in zip(self.layers, LAYERS, strict=True):
            padded = F.pad(signal.relu(), (2 * dilation - ahead, ahead))
            signal = signal + _along_the_row(layer, padded)
        return _along_the_row(self.output, signal.relu())[:, :, 0].float()

    def loss(self, inputs: Tensor, scene: Tensor, intruded: Tensor, counted: Tensor) -> Tensor:
        """`intruded` is (batch, frames), and `counted` is (batch, members, frames)."""
        logits, targets = self(inputs, scene), intruded[:, None].expand_as(counted)
        total = F.binary_cross_entropy_with_logits(logits, targets, counted, reduction="sum")
        return total / counted.sum().clamp(min=1)


def _along_the_row(layer: Any, image: Tensor) -> Tensor:
    dilation = (1, *layer.dilation)
    return F.conv2d(image, layer.weight[:, :, None], layer.bias, 1, 0, dilation, layer.groups)
