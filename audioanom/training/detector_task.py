"""Fitting a detector to one scene."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from lightning import Callback
from tqdm import tqdm

from audioanom.config import DetectorConfig
from audioanom.data.dcase import TEST, VALIDATION
from audioanom.data.scene_datamodule import SceneDataModule
from audioanom.errors import AudioanomError
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import save_model
from audioanom.inference.prediction import Prediction
from audioanom.inference.scorer import calibrate
from audioanom.inference.settings import DetectorSettings
from audioanom.run_folder import MODEL_FILE, Metrics
from audioanom.training.detector_testing import measure, run_test, score_recordings
from audioanom.training.module import DetectorModule


class DetectorTask:
    callbacks: Sequence[Callback] = ()
    main_metrics: Sequence[str] = ("test/auc", "test/auc_paper")

    def __init__(self, config: DetectorConfig, bf16: bool) -> None:
        self.config = config
        self.data = SceneDataModule(config.data, config.audio.sample_rate, config.seed)
        if not (rms := self.data.train_windows.typical_rms()):
            raise AudioanomError(f"the training audio of scene '{config.data.scene}' is silent")
        settings = DetectorSettings(
            network=config.model,
            sample_rate=config.audio.sample_rate,
            gain=config.audio.target_rms / rms if config.audio.target_rms else 1.0,
            scoring=config.scoring,
            bf16=bf16,
            scene=config.data.scene,
            synthetic=not config.data.root,
        )
        self.module = DetectorModule(asdict(settings), asdict(config.optimizer))
        self.run_name = f"{config.model.name}-{config.data.scene}"
        self.facts = {"training_windows": len(self.data.train_windows)}

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        detector = self._calibrated(device)
        save_model(detector, folder / MODEL_FILE)
        validated = score_recordings(detector, self.data.recordings[VALIDATION], "Validating")
        results = run_test(
            detector, self.data.recordings[TEST], self.config.data, self.config.seed, folder
        )
        return results | measure(validated, "val", self.config.seed)

    def _calibrated(self, device: torch.device) -> Detector:
        prediction = Prediction(self.module.network, self.module.settings, device)
        runs = tqdm(self.data.calibration_runs, "Calibrating", leave=False)
        stretches = (recording.blocks(run) for recording, run in runs)
        return Detector(prediction, calibrate(prediction, stretches))
