"""TCAN (Huang and Hain, ICASSP 2021) and its two temporal convolutional baselines.

Signals are (batch, frames, channels), so a 1x1 convolution is a linear layer.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.audio.causal import causal_conv
from audioanom.classifiers.filter_banks import BANDS, FilterBanks


class CausalConv(nn.Module):
    """A dilated causal convolution, and its ReLU."""

    def __init__(self, channels: int, kernel_size: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv = nn.Linear(kernel_size * channels, channels)  # inputs: oldest tap first
        # torch's default shrinks the signal at every layer, and faint distortions with it.
        nn.init.kaiming_normal_(self.conv.weight)
        nn.init.zeros_(self.conv.bias)

    def forward(self, signal: Tensor) -> Tensor:
        return causal_conv(signal, self.conv.weight, self.conv.bias, self.dilation).relu()


class SelfAttention(nn.Module):
    """K·softmax(GᵀH) + input, for tensors as channels x time and the softmax over G's time."""

    def __init__(self, channels: int, scaled: bool) -> None:
        super().__init__()
        self.ghk = nn.Linear(channels, 3 * channels)
        nn.init.zeros_(self.ghk.weight[2 * channels :])  # K = 0, so it starts as the identity
        nn.init.zeros_(self.ghk.bias)
        self.scale = channels**-0.5 if scaled else 1.0

    def forward(self, signal: Tensor) -> Tensor:
        # Written out: on a CPU, torch's fused attention takes three times as long in bfloat16.
        (g, h, k), (_, h_bias, k_bias) = self.ghk.weight.chunk(3), self.ghk.bias.chunk(3)
        # G's weights move over to H's side. Its bias adds the same to every logit of a frame.
        queries = F.linear(signal, self.scale * g.T @ h, self.scale * h_bias @ g)
        weights = (queries @ signal.mT).softmax(dim=-1, dtype=torch.float32)
        return signal + weights @ F.linear(signal, k, k_bias)


class ResidualBlock(nn.Sequential):
    """The generic TCN's block (Bai, Kolter and Koltun, 2018): two convolutions and a shortcut."""

    def __init__(self, channels: int, kernel_size: int, dilation: int) -> None:
        super().__init__(*(CausalConv(channels, kernel_size, dilation) for _ in range(2)))

    def forward(self, signal: Tensor) -> Tensor:
        return F.relu(super().forward(signal) + signal)


class _Branches(nn.Module):
    """Filter banks, branches side by side, each averaged over time, then two dense layers."""

    def __init__(self, branches: list[list[nn.Module]], channels: int, classes: int) -> None:
        super().__init__()
        self.features = FilterBanks()
        self.branches = nn.ModuleList(
            nn.Sequential(nn.Linear(BANDS, channels), *layers) for layers in branches
        )
        self.head = nn.Sequential(
            nn.Linear(len(branches) * channels, channels), nn.ReLU(), nn.Linear(channels, classes)
        )

    def forward(self, audio: Tensor) -> Tensor:
        features = self.features(audio)
        return self.head(torch.cat([branch(features).mean(dim=1) for branch in self.branches], 1))


class TCAN(_Branches):
    def __init__(self, classes: int, channels: int, scale_attention: bool, **sizes: int) -> None:
        layers: list[nn.Module] = []
        for convolution in _dilated(CausalConv, channels, **sizes):
            layers += [convolution, SelfAttention(channels, scale_attention)]
        super().__init__([layers], channels, classes)


class TCN(_Branches):
    def __init__(self, classes: int, channels: int, **sizes: int) -> None:
        super().__init__([[*_dilated(ResidualBlock, channels, **sizes)]], channels, classes)


class ParallelTCN(_Branches):
    def __init__(self, classes: int, channels: int, scale_attention: bool, **sizes: int) -> None:
        branches = [
            [*_dilated(ResidualBlock, channels, **sizes), SelfAttention(channels, scale_attention)]
            for _ in range(3)
        ]
        super().__init__(branches, channels, classes)


def _dilated(
    layer: type, channels: int, kernel_size: int, max_dilation: int
) -> Iterator[nn.Module]:
    """A layer for each power of two up to `max_dilation`."""
    return (layer(channels, kernel_size, 2**n) for n in range(max_dilation.bit_length()))
