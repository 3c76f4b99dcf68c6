"""Learn normal sound, find what is unusual, and name distortions."""

import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from audioanom.errors import AudioanomError, AudioanomWarning, needing_the_full_install
from audioanom.files import typed_path

if TYPE_CHECKING:
    from audioanom.inference.classifier import Classifier
    from audioanom.inference.detector import Detector
    from audioanom.training.fitting import FitResult

__version__ = "0.6.0"
__all__ = ["AudioanomError", "AudioanomWarning", "__version__", "fit", "load"]


def fit(config: str | os.PathLike[str], *overrides: str, resume: bool = False) -> FitResult | None:
    """Train and test a model, as the command `fit` does with a config and `key=value` overrides.

    In a multi-process run, every process but the first returns None.
    """
    with needing_the_full_install("fit"):
        from audioanom.config.loading import find_config, load_config

    path = find_config(os.fspath(config))
    run_config = load_config(path, overrides)

    from audioanom.training.fitting import run_fit  # slow to import, so the config is checked first

    return run_fit(run_config, path.stem, resume)


def load(
    model: str | os.PathLike[str] | None = None,
    device: str | None = None,
    *,
    scene: str | None = None,
) -> Detector | Classifier:
    """Open a run folder, a model file or an .onnx file; with none, the packaged classifier.

    `device` defaults to a GPU when there is one, except for .onnx files and the packaged
    classifier. `scene` chooses among those of a detector that learned several.
    """
    from audioanom.models.loading import open_model  # slow to import

    return open_model(None if model is None else typed_path(model), device, scene)


class _Package(ModuleType):
    """Keeps `import audioanom.fit` from replacing the function `fit` with the module."""

    def __setattr__(self, name: str, value: object) -> None:
        if not (name == "fit" and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
