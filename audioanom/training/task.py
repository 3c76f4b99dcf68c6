"""What `fit` needs to know about the kind of model that it trains."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from lightning import Callback, LightningDataModule, LightningModule

from audioanom.run_folder import Metrics


class Task(Protocol):
    @property
    def data(self) -> LightningDataModule: ...

    @property
    def module(self) -> LightningModule: ...

    run_name: str
    facts: dict[str, Any]  # logged beside the config
    callbacks: Sequence[Callback]
    main_metrics: Sequence[str]  # the first has an interval

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        """After training: write the model file and the plots, and return the test's results."""
