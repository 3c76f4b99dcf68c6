"""The paper's five distortions, and `diagnoser`, our classifier of them."""

from dataclasses import dataclass
from typing import ClassVar

from audioanom.classifiers.config import Channels, ClassifierConfig


@dataclass
class DiagnoserConfig(ClassifierConfig):
    network_class = f"{__name__}.network:Diagnoser"
    defaults: ClassVar = {
        "optimizer": {"lr": 5e-3, "weight_decay": 0.05},
        "trainer": {"max_epochs": 60},
    }

    channels: Channels = 64
