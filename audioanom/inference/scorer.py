"""The deployed score: how far the prediction error's spectrum is from its usual variation.

audio → prediction error → log-mel frames → less their running median → mean of three frames
      → Mahalanobis distance from normal audio → smoothed
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from audioanom.audio.features import LogMel, less_running_median, mean_of_three, smoothed
from audioanom.inference.prediction import Prediction
from audioanom.inference.settings import SMOOTHING_REACH, DetectorSettings
from audioanom.inference.stages import Stage, run_through

SHRINKAGE = 0.005  # of the mean variance, added to every band's
VARIANCE_FLOOR = 1e-6


@dataclass(frozen=True)
class Calibration:
    """The distribution of features in normal audio."""

    mean: np.ndarray  # (bands,)
    whitening: np.ndarray  # (bands, bands)

    def log_distance(self, features: np.ndarray, wanted: slice) -> np.ndarray:
        whitened = np.einsum("tb,bw->tw", features[wanted] - self.mean, self.whitening)
        return 0.5 * np.log(np.square(whitened).mean(axis=1) + VARIANCE_FLOOR)


def frame_length(settings: DetectorSettings) -> int:
    """In samples; a multiple of 32 keeps the FFT quick."""
    return 32 * round(settings.scoring.frame_s * settings.sample_rate / 32)


def feature_stages(prediction: Prediction) -> list[Stage]:
    settings, network = prediction.settings, prediction.network
    scoring, frame = settings.scoring, frame_length(settings)
    frame_s = frame / settings.sample_rate
    before = int(scoring.background_before_s / frame_s)
    after = int(scoring.background_after_s / frame_s)
    chunk = max(prediction.chunk, 8 * network.context_before)  # context is computed twice
    log_mel = LogMel(settings.sample_rate, frame, scoring.bands)
    return [
        Stage(
            prediction.error, network.context_before, network.context_after, network.stride, chunk
        ),
        Stage(log_mel, frame, frame, step=frame, chunk=256 * frame),
        Stage(partial(less_running_median, before=before, after=after), before, after),
        Stage(mean_of_three, 2, 2),
    ]


def score_stages(prediction: Prediction, calibration: Calibration) -> list[Stage]:
    settings = prediction.settings
    sigma = settings.scoring.smoothing_s * settings.sample_rate / frame_length(settings)
    reach = int(SMOOTHING_REACH * sigma)
    bell = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / (sigma or 1)))
    return [
        *feature_stages(prediction),
        Stage(calibration.log_distance),
        # Smoothing the logarithm keeps one loud frame from spreading.
        Stage(lambda logs, wanted: np.exp(smoothed(logs, wanted, bell)), reach, reach),
    ]


def calibrate(prediction: Prediction, stretches: Iterable[Iterable[np.ndarray]]) -> Calibration:
    """Measure normal audio: stretches of at least a frame, in blocks at the model's rate."""
    settings = prediction.settings
    bands = settings.scoring.bands
    count, total, products = 0, np.zeros(bands), np.zeros((bands, bands))
    for blocks in stretches:
        for features in run_through(feature_stages(prediction), blocks):
            count += len(features)
            total += features.sum(axis=0, dtype=np.float64)
            products += np.einsum("ta,tb->ab", features, features, dtype=np.float64)
    mean = total / count
    covariance = products / count - np.outer(mean, mean)
    covariance += (SHRINKAGE * covariance.trace() / bands + VARIANCE_FLOOR) * np.eye(bands)
    return Calibration(mean, np.linalg.inv(np.linalg.cholesky(covariance)).T.copy())
