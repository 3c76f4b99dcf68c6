"""Dilated causal convolution as a matrix product over (batch * time, channels) rows."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def causal_lags(kernel_size: int, dilation: int) -> list[int]:
    """Oldest tap first."""
    return [dilation * tap for tap in reversed(range(kernel_size))]


def causal_taps(rows: Tensor, time: int, lags: list[int]) -> Tensor:
    """Delayed copies of a signal side by side, so that a dilated convolution is one product."""
    if not torch.compiler.is_compiling():
        return _CopiedTaps.apply(rows, time, lags)
    padded = F.pad(rows.reshape(-1, time, rows.shape[1]), (0, 0, lags[0], 0))
    return torch.cat([padded.narrow(1, lags[0] - lag, time) for lag in lags], 2).flatten(0, 1)


class _CopiedTaps(torch.autograd.Function):
    """Unless compiled, padding and slicing fill and add a whole gradient for every tap."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, time: int, lags: list[int]) -> Tensor:
        ctx.time, ctx.lags = time, [min(lag, time) for lag in lags]
        signal = rows.unflatten(0, (-1, time))
        taps = signal.new_empty(len(signal), time, len(lags), rows.shape[1])
        for tap, lag in enumerate(ctx.lags):
            taps[:, :lag, tap] = 0
            taps[:, lag:, tap] = signal[:, : time - lag]
        return taps.view(len(rows), -1)

    @staticmethod
    def backward(ctx: Any, grad_rows: Tensor) -> tuple[Tensor, None, None]:
        grad_taps = grad_rows.unflatten(0, (-1, ctx.time)).unflatten(2, (len(ctx.lags), -1))
        grad = grad_taps[:, :, -1].clone()  # the last tap has no lag
        for tap, lag in enumerate(ctx.lags[:-1]):
            grad[:, : ctx.time - lag].add_(grad_taps[:, lag:, tap])
        return grad.flatten(0, 1), None, None
