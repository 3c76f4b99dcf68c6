"""What training and scoring ask of a network."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Predictor(nn.Module, ABC):
    """Estimates each sample from its context. Every method takes μ-law codes, (batch, time).

    `scene` numbers the scene of each row, or of all. Results are float32, in any precision.
    """

    # An estimate depends on at most this many samples before and after its own.
    context_before: int
    context_after: int = 0
    # Shifting the input by a multiple of this shifts the output alike.
    stride: int = 1

    @abstractmethod
    def loss(self, codes: Tensor, scene: Tensor | None = None) -> Tensor: ...

    @abstractmethod
    def expected_audio(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        """The best estimate of the waveform, on a linear scale."""

    @abstractmethod
    def paper_levels(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        """The estimate that the paper scores, as μ-law levels."""
