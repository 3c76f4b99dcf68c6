"""Muon (Jordan et al., 2024) for hidden layers, and AdamW for the other weights.

torch's own takes no convolutions, and works in bfloat16, which most CPUs are slow at.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95  # this and the Newton-Schulz coefficients are Jordan et al.'s
ADAM_RMS = 0.2  # of a usual Adam update, so that one learning rate suits both
MIN_HIDDEN_OUTPUTS = 16  # a layer with fewer is an output layer


class Muon(torch.optim.AdamW):
    def __init__(self, module: nn.Module, lr: float, weight_decay: float) -> None:
        weights = list(module.parameters())
        groups = [
            {"params": [w for w in weights if _is_hidden(w)], "orthogonal": True},
            {"params": [w for w in weights if not _is_hidden(w)], "weight_decay": 0},
        ]
        super().__init__(groups, lr, weight_decay=weight_decay)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        hidden = self.param_groups[0]
        with torch.no_grad():
            for weight in hidden["params"]:
                # torch's optimizers expect a step count in every state.
                state = self.state[weight]
                state.setdefault("step", torch.zeros(()))
                mean = state.setdefault("mean", torch.zeros_like(weight))
                ahead = weight.grad.lerp(mean.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                update = _orthogonal(ahead.flatten(1))
                size = hidden["lr"] * ADAM_RMS * max(update.shape) ** 0.5
                weight.mul_(1 - hidden["lr"] * hidden["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=size)
                weight.grad = None  # so that AdamW passes it by
        super().step()
        return loss


def _is_hidden(weight: Tensor) -> bool:
    return weight.dim() > 1 and len(weight) >= MIN_HIDDEN_OUTPUTS


def _orthogonal(matrix: Tensor) -> Tensor:
    """With all singular values near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix
