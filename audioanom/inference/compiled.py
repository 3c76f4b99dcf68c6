"""torch.compile where it works, and the plain function where there is no compiler."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from audioanom.errors import first_line, warn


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
