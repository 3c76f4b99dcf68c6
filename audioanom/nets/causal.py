"""Dilated causal convolution as a matrix product over (batch * time, channels) rows."""

from typing import Any

import torch
from torch import Tensor


def causal_lags(kernel_size: int, dilation: int) -> list[int]:
    """Oldest tap first."""
    return [dilation * tap for tap in reversed(range(kernel_size))]


class CausalTaps(torch.autograd.Function):
    """Sets delayed copies of a signal side by side, so a dilated convolution is one product.

    Padding and slicing would do the same, but their backward pass fills and adds a full-size
    tensor for every tap.
    """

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
