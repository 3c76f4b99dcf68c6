"""Conditioning a network on the scene that its audio comes from."""

import torch
from torch import Tensor, nn


class SceneBias(nn.Module):
    """A learned offset for each scene and channel. With one scene it has no weights."""

    def __init__(self, scenes: int, channels: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(scenes, channels)) if scenes > 1 else None

    def forward(self, signal: Tensor, scene: Tensor | None) -> Tensor:
        """`signal` is (batch, ..., channels) or (batch * time, channels); `scene` is (batch,)."""
        if self.offsets is None or scene is None:
            return signal
        by_item = signal.reshape(scene.shape[0], -1, signal.shape[-1])
        return (by_item + self.offsets[scene, None].to(signal.dtype)).view(signal.shape)
