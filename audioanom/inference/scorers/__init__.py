"""The ways in which a network's output becomes a score for each frame."""

from audioanom.inference.scorers.error_spectrum import ErrorSpectrum
from audioanom.inference.scorers.monitor import Monitor
from audioanom.inference.scorers.reconstruction import Reconstruction
from audioanom.inference.scorers.scorer import Scorer

SCORERS: dict[str, type[Scorer]] = {
    "error_spectrum": ErrorSpectrum,
    "monitor": Monitor,
    "reconstruction": Reconstruction,
}
