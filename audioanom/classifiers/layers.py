"""Layers that our two classifiers share. Signals are (batch, channels, frames)."""

from torch import nn


def residual_branch(channels: int, kernel_size: int, dilation: int) -> nn.Module:
    """Pre-activation, and of the same length; the caller adds its input back."""
    padding = dilation * (kernel_size // 2)
    convolution = nn.Conv1d(channels, channels, kernel_size, padding=padding, dilation=dilation)
    return nn.Sequential(nn.BatchNorm1d(channels), nn.ReLU(), convolution)
