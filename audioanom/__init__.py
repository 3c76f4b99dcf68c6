"""Learn normal sound, find what is unusual, and name distortions."""

import os
from typing import TYPE_CHECKING

from audioanom.errors import AudioanomError, AudioanomWarning
from audioanom.files import typed_path

if TYPE_CHECKING:
    from audioanom.inference.classifier import Classifier
    from audioanom.inference.detector import Detector

__all__ = ["AudioanomError", "AudioanomWarning", "load"]


def load(
    model: str | os.PathLike[str] | None = None,
    device: str | None = None,
    *,
    scene: str | None = None,
) -> "Detector | Classifier":
    """Open a run folder or a model file; with none, the packaged classifier of faults.

    `device` defaults to a GPU when there is one. `scene` chooses among those of a detector
    that learned several.
    """
    from audioanom.inference.model_file import PACKAGED_MODEL, load_model  # slow to import

    return load_model(PACKAGED_MODEL if model is None else typed_path(model), device, scene)
