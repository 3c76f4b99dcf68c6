"""The three tasks, and what `fit` and `evaluate` ask of each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from lightning import Callback, LightningModule

from audioanom.config.data import Data
from audioanom.data.datamodule import DataModule
from audioanom.inference.settings import ModelConfig
from audioanom.run_folder import Metrics

TASKS = {  # by a model's `task`; each is imported on use
    "detection": "audioanom.training.tasks.detection:DetectionTask",
    "distortions": "audioanom.training.tasks.distortions:DistortionTask",
    "faults": "audioanom.training.tasks.faults:FaultTask",
}


class Task(ABC):
    """A fit makes one, trains its `module` on its `data`, and calls `finish`, which ends in `test`.

    `evaluate` calls only the static methods.
    """

    module: LightningModule | None = None  # None when there is no gradient step
    data: DataModule | None = None
    callbacks: Sequence[Callback] = ()
    subject: str  # what it trains on, for the name of the run
    facts: dict[str, Any]  # logged beside the config

    @abstractmethod
    def __init__(self, config: Any, bf16: bool) -> None:
        """Loads all the audio, so that a fault in it shows before a run exists."""

    @abstractmethod
    def finish(self, device: torch.device, folder: Path) -> Metrics:
        """After training: write the model file, then validate and test that model."""

    @staticmethod
    @abstractmethod
    def default_data(settings: Any) -> Data:
        """The `data.*` keys that a model file implies."""

    @staticmethod
    @abstractmethod
    def load_test_set(model: Any, data: Any, seed: int) -> Any: ...

    @staticmethod
    @abstractmethod
    def test(model: Any, test_set: Any, data: Any, seed: int, folder: Path | None) -> Metrics:
        """The test's metrics. With `folder`, it also writes the plots and examples there."""


def task_class(model: ModelConfig) -> type[Task]:
    return resolve_name(TASKS[model.task])
