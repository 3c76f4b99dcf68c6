"""torch.compile where it works, and the plain function where there is no compiler."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from audioanom.errors import first_line, warn
from audioanom.nets import Sizes, WaveNetSizes

GPU_STEPS, GPU_CHANNELS, CPU_WINDOWS = 3000, 128, 40_000


def is_worth_compiling(sizes: Sizes, device: torch.device, steps: float, batch_size: int) -> bool:
    """Compiling takes up to a minute, which only a long run of a WaveNet wins back."""
    if not isinstance(sizes, WaveNetSizes):
        return False
    if device.type == "cuda":
        return sizes.residual_channels >= GPU_CHANNELS and steps >= GPU_STEPS
    return device.type == "cpu" and steps * batch_size >= CPU_WINDOWS


class CompiledOnFirstUse:
    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._plain = function
        self._chosen: Callable[..., Tensor] | None = None

    def __call__(self, *arguments: Any) -> Tensor:
        from torch._dynamo.exc import TorchDynamoException  # slow to import

        self._chosen = self._chosen or torch.compile(self._plain, dynamic=False)
        try:
            return self._chosen(*arguments)
        except TorchDynamoException as error:
            warn(f"running more slowly, since torch.compile failed: {first_line(error)}")
            self._chosen = self._plain
            return self._plain(*arguments)
