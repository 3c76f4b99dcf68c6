"""`dcase_ae`: the baseline of DCASE 2020 Task 2, with that baseline's sizes and schedule."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from audioanom.detectors.config import DetectorConfig
from audioanom.inference.settings import DetectorSettings
from audioanom.validation import between


@dataclass
class DenseAutoencoderConfig(DetectorConfig):
    network_class = f"{__name__}.network:DenseAutoencoder"
    scorer_class = f"{__name__}.scorer:ReconstructionScorer"
    scoring_method = "reconstruction"
    can_restrict_band = True
    defaults: ClassVar = {
        "data": {"batch_size": 512},
        "audio": {"target_rms": None},
        "scoring": {"frame_s": 0.032, "bands": 128, "smoothing_s": 0},
        "optimizer": {"schedule": "constant"},
        "trainer": {"max_epochs": 100},
    }

    channels: Annotated[int, between(1, 4096)] = 128
    encoding_channels: Annotated[int, between(1, 4096)] = 8

    def network_for(self, settings: DetectorSettings) -> Any:
        return self.build_network(scenes=len(settings.scenes), bands=settings.scoring.bands)
