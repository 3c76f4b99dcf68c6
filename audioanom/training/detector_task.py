"""Fitting a detector to one scene, or to several at once."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from lightning import Callback
from tqdm import tqdm

from audioanom.config import DetectorConfig
from audioanom.data.detector_datamodule import DetectorDataModule
from audioanom.data.layouts import list_scenes
from audioanom.data.recordings import NormalWindows
from audioanom.data.scenes import HELD_OUT_SHARE, Scene, load_scene, usable_rate
from audioanom.errors import AudioanomError
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import save_model
from audioanom.inference.scorers import SCORERS, Scorer
from audioanom.inference.settings import DetectorSettings
from audioanom.inference.threshold import calibrated_threshold, hours_to_count
from audioanom.run_folder import MODEL_FILE, Metrics
from audioanom.training.detector_metrics import measure_scenes
from audioanom.training.detector_testing import run_test, score_recordings
from audioanom.training.module import DetectorModule


class DetectorTask:
    callbacks: Sequence[Callback] = ()
    main_metrics: Sequence[str] = (
        *("test/auc", "test/auc_paper", "test/events_found", "test/false_events_per_hour"),
        "threshold",
    )

    def __init__(self, config: DetectorConfig, bf16: bool) -> None:
        self.config = config
        listings = list_scenes(config.data)
        rate = usable_rate(list(listings.values()), config.audio.sample_rate)
        self.scenes = [load_scene(name, one, config.data, rate) for name, one in listings.items()]
        if not (rms := NormalWindows([scene.train for scene in self.scenes]).typical_rms()):
            raise AudioanomError(f"the training audio in {config.data.name} is silent")
        settings = DetectorSettings(
            network=config.model,
            sample_rate=rate,
            gain=config.audio.target_rms / rms if config.audio.target_rms else 1.0,
            scoring=config.scoring,
            bf16=bf16,
            scene=config.data.scene,
            synthetic=not config.data.root,
            scenes=list(listings) if len(listings) > 1 else [],
        )
        self.module = DetectorModule(asdict(settings), asdict(config.optimizer))
        self._untrained = self._scorers(torch.device("cpu"))
        if self._untrained[0].calibrates_first:
            self._calibrate(self._untrained)
        self.module.train()
        self.data = DetectorDataModule(config.data, config.seed, self.scenes, self._untrained)
        self.run_name = f"{config.model.name}-{config.data.subject}"
        seconds = sum(one.seconds for scene in self.scenes for one in scene.train)
        self.facts = {"training_s": round(seconds)}

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        scorers = self._scorers(device)
        for scorer, untrained in zip(scorers, self._untrained, strict=True):
            scorer.calibration = untrained.calibration
        if not scorers[0].calibrates_first:
            self._calibrate(scorers)
        detectors = list(map(self._with_threshold, scorers, self.scenes))
        save_model(detectors, folder / MODEL_FILE)

        named = list(zip(detectors, self.scenes, strict=True))
        validated = {s.name: score_recordings(d, s.validation, "Validating") for d, s in named}
        tested = {s.name: score_recordings(d, s.test, "Testing") for d, s in named}
        results = run_test(
            tested, self.config.model.name, self.config.data, self.config.seed, folder
        )
        results |= measure_scenes(validated, "val", self.config.seed)
        return results | self._about_thresholds(detectors)

    def _scorers(self, device: torch.device) -> list[Scorer]:
        network, settings = self.module.network, self.module.settings
        make = SCORERS[settings.scoring.method]
        return [make(network, settings, scene, device) for scene in range(len(self.scenes))]

    def _calibrate(self, scorers: Sequence[Scorer]) -> None:
        for scorer, scene in zip(scorers, self.scenes, strict=True):
            scorer.calibrate(
                tqdm(scene.train, "Calibrating", leave=False, delay=0.5), scene.held_out
            )

    def _with_threshold(self, scorer: Scorer, scene: Scene) -> Detector:
        detector = Detector(scorer)
        held_out = tqdm(scene.held_out, "Setting the threshold", leave=False, delay=0.5)
        frames = [detector.score_blocks(one.blocks(), "held-out audio") for one in held_out]
        detector.threshold = calibrated_threshold(frames, self.config.scoring.false_alarms_per_hour)
        return detector

    def _about_thresholds(self, detectors: Sequence[Detector]) -> Metrics:
        per_hour = self.config.scoring.false_alarms_per_hour
        hours = min(sum(one.seconds for one in scene.held_out) for scene in self.scenes) / 3600
        if hours < (needed := hours_to_count(per_hour)):
            print(
                f"The threshold for a false-alarm rate of {per_hour:g} an hour is extrapolated "
                f"from {60 * hours:.1f} minutes of held-out audio. Counting that rate would take "
                f"{needed:.3g} hours held out, from {needed / HELD_OUT_SHARE:.3g} hours "
                "of recordings.",
                file=sys.stderr,
            )
        names = [f"threshold_by_scene/{scene}" for scene in self.module.settings.scenes]
        thresholds = zip(names or ["threshold"], detectors, strict=True)
        results: Metrics = {name: detector.threshold for name, detector in thresholds}
        return results | {
            "false_alarms_per_hour": per_hour,
            "held_out_hours": hours,
            "held_out_hours_needed": needed,
        }
