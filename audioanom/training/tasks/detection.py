"""The life-cycle of a detector, for one scene or several at once.

load the audio → prepare → train, if it has a gradient step → calibrate → threshold → save → test
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from tqdm import tqdm

from audioanom.config.data import SceneData
from audioanom.config.schema import DetectionRunConfig
from audioanom.data.detection import DetectionDataModule
from audioanom.data.layouts import list_scenes
from audioanom.data.recordings import Recording, Segment
from audioanom.data.scenes import HELD_OUT_SHARE, Scene, load_recordings, load_scene, usable_rate
from audioanom.detectors.examples import NormalWindows
from audioanom.errors import AudioanomError, inform, unknown
from audioanom.inference.detector import Detector
from audioanom.inference.scorer import Scorer
from audioanom.inference.settings import DetectorSettings
from audioanom.inference.threshold import calibrated_threshold, hours_to_count
from audioanom.models import settings_from
from audioanom.models.storage import save_model
from audioanom.run_folder import MODEL_FILE, Metrics, headline
from audioanom.training.modules import DetectionModule
from audioanom.training.tasks import Task
from audioanom.training.tasks.detection_metrics import Scored, measure_scenes
from audioanom.training.tasks.detection_testing import draw_results, score_recordings

TestSet = Mapping[str, Sequence[Recording]]  # by scene


class DetectionTask(Task):
    def __init__(self, config: DetectionRunConfig, bf16: bool) -> None:
        self.config, self.subject, model = config, config.data.subject, config.model
        listings = list_scenes(config.data)
        rate = usable_rate(list(listings.values()), config.audio.sample_rate)
        self.scenes = [load_scene(name, one, config.data, rate) for name, one in listings.items()]
        seconds = sum(one.seconds for scene in self.scenes for one in scene.train)
        self.facts = {"training_s": round(seconds)}

        self.settings = self._settings(rate, bf16)
        self.network = model.network_for(self.settings)
        self._prepared = model.build_scorers(self.network, self.settings, torch.device("cpu"))
        for scorer, scene in zip(self._prepared, self.scenes, strict=True):
            scorer.prepare(_progress(scene.train, "Preparing"), scene.held_out)

        if model.trains_by_gradient:
            self.module = DetectionModule(self.network, self.settings, config.optimizer).train()
            self.data = DetectionDataModule(config.data, config.seed, self.scenes, self._prepared)

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        config, detectors = self.config, []
        scorers = config.model.build_scorers(self.network, self.settings, device)
        for scorer, prepared, scene in zip(scorers, self._prepared, self.scenes, strict=True):
            scorer.calibration = prepared.calibration
            scorer.calibrate(_progress(scene.train, "Calibrating"), scene.held_out)
            detectors.append(Detector(scorer, self._threshold(scorer, scene)))
        save_model(detectors, folder / MODEL_FILE)

        validated = _score(detectors, {s.name: s.validation for s in self.scenes}, "Validating")
        test_set = {scene.name: scene.test for scene in self.scenes}
        results = self.test(detectors, test_set, config.data, config.seed, folder)
        results |= measure_scenes(validated, "val", config.seed)
        return results | self._about_thresholds(detectors)

    @staticmethod
    def default_data(settings: DetectorSettings) -> SceneData:
        return SceneData(scene=settings.scene)

    @staticmethod
    def load_test_set(model: Sequence[Detector], data: SceneData, seed: int) -> TestSet:
        learned, test_set = model[0].settings.scenes, {}
        for name, listing in list_scenes(data, only_test=True).items():
            if learned and name not in learned:
                raise unknown("data.scene", name, learned)
            test_set[name] = load_recordings(listing.test, data, model[0].sample_rate)
        if not any(test_set.values()):
            raise AudioanomError(
                f"{data.test_root or data.name} has no labelled test audio: give data.root with "
                "normal/ and anomaly/ folders, or with event lists"
            )
        return test_set

    @staticmethod
    def test(
        model: Sequence[Detector],
        test_set: TestSet,
        data: SceneData,
        seed: int,
        folder: Path | None,
    ) -> Metrics:
        scenes, name = _score(model, test_set, "Testing"), model[0].settings.network.name
        about: Metrics = {"data": data.name, "task": data.subject, "model": name}
        if data.test_root:
            about["test_data"] = data.test_root
        if folder and (scored := [one for scene in scenes.values() for one in scene]):
            draw_results(scored, headline(about), folder)
        return about | measure_scenes(scenes, "test", seed)

    def _settings(self, rate: int, bf16: bool) -> DetectorSettings:
        config = self.config
        if not (level := NormalWindows([scene.train for scene in self.scenes]).typical_rms()):
            raise AudioanomError(f"the training audio in {config.data.name} is silent")
        settings = DetectorSettings(
            network=config.model,
            sample_rate=rate,
            gain=config.audio.target_rms / level if config.audio.target_rms else 1.0,
            scoring=config.scoring,
            bf16=bf16,
            scene=config.data.scene,
            synthetic=not config.data.root,
            scenes=[scene.name for scene in self.scenes] if len(self.scenes) > 1 else [],
        )
        return settings_from(DetectorSettings, asdict(settings))  # checked as loading will check it

    def _threshold(self, scorer: Scorer, scene: Scene) -> float:
        detector, held_out = Detector(scorer), _progress(scene.held_out, "Setting the threshold")
        frames = [detector.score_blocks(one.blocks(), "held-out audio") for one in held_out]
        return calibrated_threshold(frames, self.config.scoring.false_alarms_per_hour)

    def _about_thresholds(self, detectors: Sequence[Detector]) -> Metrics:
        per_hour = self.config.scoring.false_alarms_per_hour
        hours = min(sum(one.seconds for one in scene.held_out) for scene in self.scenes) / 3600
        if hours < (needed := hours_to_count(per_hour)):
            inform(
                f"The threshold for a false-alarm rate of {per_hour:g} an hour is extrapolated "
                f"from {60 * hours:.1f} minutes of held-out audio. Counting that rate would take "
                f"{needed:.3g} hours held out, from {needed / HELD_OUT_SHARE:.3g} hours "
                "of recordings."
            )
        names = [f"threshold_by_scene/{scene}" for scene in self.settings.scenes]
        thresholds = zip(names or ["threshold"], detectors, strict=True)
        results: Metrics = {name: detector.threshold for name, detector in thresholds}
        return results | {
            "false_alarms_per_hour": per_hour,
            "held_out_hours": hours,
            "held_out_hours_needed": needed,
        }


def _score(detectors: Sequence[Detector], scenes: TestSet, doing: str) -> dict[str, list[Scored]]:
    """A model of one scene scores any scene; a model of several uses each one's own detector."""
    learned = detectors[0].settings.scenes
    return {
        name: score_recordings(detectors[learned.index(name) if learned else 0], recordings, doing)
        for name, recordings in scenes.items()
    }


def _progress(segments: Sequence[Segment], doing: str) -> Iterable[Segment]:
    """A generator, so that no bar appears for a step that a detector skips."""
    yield from tqdm(segments, doing, leave=False, delay=0.5)
