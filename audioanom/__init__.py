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
    model: str | os.PathLike[str], device: str | None = None, *, scene: str | None = None
) -> "Detector | Classifier":
    """Open a run folder or a model file. `device` defaults to a GPU when there is one.

    `scene` chooses among those of a detector that learned several.
    """
    from audioanom.inference.model_file import load_model  # torch is slow to import

    return load_model(typed_path(model), device, scene)
