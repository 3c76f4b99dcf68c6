"""What a fit asks of a detector, beyond scoring. `training/tasks/detection.py` makes the calls."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.audio.windows import Span
from audioanom.inference.detector import Detector
from audioanom.inference.events import Frames
from audioanom.inference.scorer import Scorer
from audioanom.inference.settings import DetectorSettings


class NormalAudio(Protocol):
    """One unbroken segment of normal audio, at the model's rate."""

    @property
    def window_count(self) -> int: ...

    @property
    def seconds(self) -> float: ...

    @property
    def confirmed_spans(self) -> Sequence[Span]:
        """In seconds from its start: what the user has named as normal, and is never set aside."""

    @property
    def scratch_folder(self) -> Path:
        """For temporary files that are as large as the audio."""

    def window(self, index: int) -> np.ndarray:
        """One of the paper's windows; see `audio/windows.py`."""

    def blocks(self) -> Iterable[np.ndarray]: ...


@dataclass(frozen=True)
class SetAside:
    """A part of the normal audio that a detector found too suspicious to learn from."""

    audio: NormalAudio
    start_s: float
    end_s: float

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class ExampleSource:
    """What training or validation examples are made from."""

    scenes: Sequence[Sequence[NormalAudio]]
    for_training: bool
    seed: int


class TrainableScorer(Scorer):
    has_paper_score = False  # it implements `paper_scores`
    has_endless_examples = False  # its dataset makes a new example for any index past its length
    tests_itself = False  # it is quick enough for a fit to score a hundred clips with added sounds
    min_threshold = 0.0  # however quiet the normal audio is
    set_aside: Sequence[SetAside] = ()  # filled by `prepare`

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

    def for_device(self, device: torch.device) -> Self:
        """After training: the scorer that is calibrated and tested."""
        moved = type(self)(self.network, self.settings, int(self.scene), device)
        moved.calibration = self.calibration
        return moved

    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        """After training: complete `calibration`, whose tensors may have any names and shapes."""

    def remarks(self) -> list[str]:
        """After `calibrate`: sentences for the user about what it has learned."""
        return []

    def out_of_sample(self, held_out: Iterable[NormalAudio]) -> list[Frames]:
        """After `calibrate`: scores of normal audio that it did not learn, for the threshold."""
        return [Detector(self).score_blocks(one.blocks(), "held-out audio") for one in held_out]

    @staticmethod
    def upgraded_calibration(stored: dict[str, Tensor], version: int) -> dict[str, Tensor]:
        """A model file's tensors in the current format, given the file's version."""
        return stored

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
