"""Dilated causal convolution of (batch, time, channels), in the form that is fastest where it runs.

Weights are (outputs, taps * channels), oldest tap first.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

WINOGRAD_CHANNELS = 128  # it saves a tenth of a wide network's step, and loses on a narrow one


def causal_conv(signal: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    _, time, channels = signal.shape
    taps = weight.shape[1] // channels
    if not signal.is_cpu:
        lags = [dilation * tap for tap in reversed(range(taps))]
        return F.linear(delayed_copies(signal, lags), weight, bias)
    is_compiled = torch.compiler.is_compiling() and not torch.compiler.is_exporting()
    if is_compiled and taps == 3 and channels >= WINOGRAD_CHANNELS and time % (2 * dilation) == 0:
        return winograd(signal, weight, bias, dilation)
    # As images one row high, which torch convolves without moving the channels.
    image = F.pad(signal, (0, 0, (taps - 1) * dilation, 0))[:, None].permute(0, 3, 1, 2)
    kernel = weight.view(-1, 1, taps, channels).permute(0, 3, 1, 2)
    return F.conv2d(image, kernel, bias, dilation=(1, dilation)).permute(0, 2, 3, 1).squeeze(1)


def winograd(signal: Tensor, weight: Tensor, bias: Tensor, dilation: int) -> Tensor:
    """Winograd's F(2, 3): two outputs of three taps from four products instead of six."""
    batch, time, channels = signal.shape
    pairs = F.pad(signal, (0, 0, 2 * dilation, 0)).view(batch, -1, 2, dilation, channels)
    (x0, x1), (x2, x3) = pairs[:, :-1].unbind(2), pairs[:, 1:].unbind(2)
    w0, w1, w2 = weight.chunk(3, dim=1)
    shared = F.linear(x1 + x2, (w0 + w1 + w2) / 2, bias)
    opposed = F.linear(x2 - x1, (w0 - w1 + w2) / 2)
    first = shared + opposed + F.linear(x0 - x2, w0)
    second = shared - opposed + F.linear(x3 - x1, w2)
    return torch.stack([first, second], dim=2).view(batch, time, -1)


def delayed_copies(signal: Tensor, lags: list[int]) -> Tensor:
    """Side by side, so that the convolution is one matrix product."""
    if not torch.compiler.is_compiling():
        return _CopiedTaps.apply(signal, lags)
    padded = F.pad(signal, (0, 0, lags[0], 0))
    return torch.cat([padded.narrow(1, lags[0] - lag, signal.shape[1]) for lag in lags], 2)


class _CopiedTaps(torch.autograd.Function):
    """Unless compiled, padding and slicing fill and add a whole gradient for every tap."""

    @staticmethod
    def forward(ctx: Any, signal: Tensor, lags: list[int]) -> Tensor:
        batch, time, channels = signal.shape
        ctx.lags = [min(lag, time) for lag in lags]
        taps = signal.new_empty(batch, time, len(lags), channels)
        for tap, lag in enumerate(ctx.lags):
            taps[:, :lag, tap] = 0
            taps[:, lag:, tap] = signal[:, : time - lag]
        return taps.flatten(2)

    @staticmethod
    def backward(ctx: Any, grad_copies: Tensor) -> tuple[Tensor, None]:
        grad_taps = grad_copies.unflatten(2, (len(ctx.lags), -1))
        grad = grad_taps[:, :, -1].clone()  # the last tap has no lag
        for tap, lag in enumerate(ctx.lags[:-1]):
            grad[:, : grad.shape[1] - lag].add_(grad_taps[:, lag:, tap])
        return grad, None
