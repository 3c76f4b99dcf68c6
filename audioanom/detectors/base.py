"""What a fit asks of a detector, beyond scoring. `training/tasks/detection.py` makes the calls."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.inference.scorer import Scorer
from audioanom.inference.settings import DetectorSettings


class NormalAudio(Protocol):
    """One unbroken segment of normal audio, at the model's rate."""

    @property
    def window_count(self) -> int: ...

    def window(self, index: int) -> np.ndarray:
        """One of the paper's windows; see `audio/windows.py`."""

    def blocks(self) -> Iterable[np.ndarray]: ...


@dataclass(frozen=True)
class ExampleSource:
    """What training or validation examples are made from."""

    scenes: Sequence[Sequence[NormalAudio]]
    for_training: bool
    seed: int
    scratch_folder: Path


class TrainableScorer(Scorer):
    has_paper_score = False  # it implements `paper_scores`
    has_endless_examples = False  # its dataset makes a new example for any index past its length

    def prepare(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        """Before training: put into `calibration` whatever the examples depend on."""

    @classmethod
    def examples(cls, scorers: Sequence[Self], source: ExampleSource) -> Dataset:
        """For gradient training. A batch is the arguments of the network's `loss`: its input,
        each example's scene, and any targets. `scorers` has a prepared one for each scene.
        """
        raise NotImplementedError(f"{cls.__name__} makes no training examples")

    @staticmethod
    def loss_input(batch: Tensor, settings: DetectorSettings) -> Tensor:
        """The last step from examples to the network's input, run on the training device."""
        return batch

    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        """After training: complete `calibration`, whose tensors may have any names and shapes."""

    @abstractmethod
    def load_calibration(self, stored: dict[str, Tensor]) -> None:
        """Set `calibration` from a model file. Raise ValueError or KeyError if it is damaged."""

    def paper_scores(self, windows: np.ndarray, out_of: int = 0) -> np.ndarray:
        """A published score for each of (windows, time), from a test of `out_of` windows."""
        raise NotImplementedError(f"{type(self).__name__} has no paper's score")


def with_shapes(stored: dict[str, Tensor], **shapes: tuple[int | None, ...]) -> dict[str, Tensor]:
    """The named tensors in float32, if they have those shapes. None stands for any length but 0."""
    for name, shape in shapes.items():
        found = stored[name].shape
        if len(found) != len(shape) or any(
            not size or wanted not in (None, size)
            for size, wanted in zip(found, shape, strict=True)
        ):
            raise ValueError(f"its calibration has the wrong shape for {name}")
    return {name: stored[name].float() for name in shapes}
