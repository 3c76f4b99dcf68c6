"""The three tasks. Each line is a model's `task` and its class, which is imported on use."""

from pkgutil import resolve_name

from audioanom.inference.settings import ModelConfig
from audioanom.training.tasks.base import Task

TASKS = {
    "detection": "audioanom.training.tasks.detection:DetectionTask",
    "distortions": "audioanom.training.tasks.distortions:DistortionTask",
    "faults": "audioanom.training.tasks.faults:FaultTask",
}


def task_class(model: ModelConfig) -> type[Task]:
    return resolve_name(TASKS[model.task])
