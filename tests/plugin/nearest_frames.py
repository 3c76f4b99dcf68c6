"""A detector from another package: the distance of each frame to the nearest normal one."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch

from audioanom.detectors.base import TrainableScorer, with_shapes
from audioanom.detectors.config import DetectorConfig
from audioanom.inference.stages import Stage, run_through
from audioanom.validation import between


@dataclass
class NearestFramesConfig(DetectorConfig):
    scorer_class = f"{__name__}:NearestFramesScorer"
    defaults: ClassVar = {"scoring": {"false_alarms_per_hour": 30}}

    keep_every: Annotated[int, between(1, 100)] = 2  # frames


def distance(frames, normal):
    """The largest difference of any band, to the nearest normal frame."""
    return torch.cdist(frames, normal, p=torch.inf).amin(dim=1)


class NearestFramesScorer(TrainableScorer):
    def calibrate(self, train, held_out):
        frames = self._frames(train)[:: self.settings.network.keep_every]
        usual = distance(self._frames(held_out), frames).median()
        self.calibration = {"frames": frames, "usual": usual}

    def load_calibration(self, stored):
        bands = self.spectra().filters.shape[1]
        self.calibration = with_shapes(stored, frames=(None, bands), usual=())

    def stages(self, follow_drift_s=None):
        def score(frames, wanted):
            return distance(frames[wanted], self.calibration["frames"]) / self.calibration["usual"]

        return [self._bands(), Stage(score)]

    def _bands(self):
        return Stage.of_frames(self.spectra(), self.frame)

    def _frames(self, segments):
        parts = (run_through([self._bands()], segment.blocks()) for segment in segments)
        return torch.cat([frames for part in parts for frames in part])
