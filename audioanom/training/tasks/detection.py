"""The life-cycle of a detector, for one scene or several at once.

load the audio → prepare → train, if it has a gradient step → calibrate → threshold → save → test
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from tqdm import tqdm

from audioanom.config.data import SceneData
from audioanom.config.schema import DetectionRunConfig
from audioanom.data.confirmed import require_all_named
from audioanom.data.detection import DetectionDataModule
from audioanom.data.layouts import list_scenes
from audioanom.data.recordings import Recording, Segment
from audioanom.data.scenes import load_recordings, load_scene, training_rates, usable_rate
from audioanom.data.training_files import fingerprints, not_trained_on
from audioanom.detectors.examples import NormalWindows
from audioanom.errors import AudioanomError, inform, unknown, warn
from audioanom.inference.detector import Detector
from audioanom.inference.settings import MAX_BAND_SHARE, MAX_SAMPLE_RATE, DetectorSettings
from audioanom.inference.threshold import calibrated_threshold, hours_to_count, reachable_rate
from audioanom.models import settings_from
from audioanom.models.storage import save_model
from audioanom.run_folder import MODEL_FILE, Metrics, headline
from audioanom.training.modules import DetectionModule
from audioanom.training.tasks import Task
from audioanom.training.tasks.detection_metrics import Scored, measure_scenes
from audioanom.training.tasks.detection_summary import describe_band, describe_training_audio
from audioanom.training.tasks.detection_testing import draw_results, score_recordings
from audioanom.training.tasks.self_test import LEVELS_DB, level_heard_db
from audioanom.training.tasks.submission import write_submission

TestSet = Mapping[str, Sequence[Recording]]  # by scene


class DetectionTask(Task):
    def __init__(self, config: DetectionRunConfig, bf16: bool) -> None:
        self.config, self.subject, model = config, config.data.subject, config.model
        listings = list_scenes(config.data)
        rates = training_rates(listings.values())
        files = (one.path for each in listings.values() for one in (*each.train, *each.validation))
        require_all_named(config.data.keep, files)
        rate = usable_rate(rates, self._wanted_rate(), config.data)
        self.scenes = [
            load_scene(name, listing, config.data, rate, hold_out=not model.cross_validates)
            for name, listing in listings.items()
        ]
        seconds = sum(one.seconds for scene in self.scenes for one in scene.train)
        self.facts = {"training_s": round(seconds)}

        self.settings = self._settings(rate, bf16)
        self.network = model.network_for(self.settings)
        self._prepared = model.build_scorers(self.network, self.settings, torch.device("cpu"))
        for scorer, scene in zip(self._prepared, self.scenes, strict=True):
            scorer.prepare(_progress(scene.train, "Preparing"), scene.held_out)
            describe_training_audio(scene, scorer)
        describe_band(self._prepared[0], highest_rate=rates[-1][0])

        if model.trains_by_gradient:
            self.module = DetectionModule(self.network, self.settings, config.optimizer).train()
            self.data = DetectionDataModule(config.data, config.seed, self.scenes, self._prepared)

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        config, detectors, hours = self.config, [], []
        for prepared, scene in zip(self._prepared, self.scenes, strict=True):
            scorer = prepared.for_device(device)
            scorer.calibrate(_progress(scene.train, "Calibrating"), scene.held_out)
            for remark in scorer.remarks():
                inform(f"Scene {scene.name}: {remark}" if scene.name else remark)
            normal = scorer.out_of_sample(_progress(scene.held_out, "Setting the threshold"))
            threshold = calibrated_threshold(normal, config.scoring.false_alarms_per_hour)
            detectors.append(Detector(scorer, max(threshold, scorer.min_threshold)))
            hours.append(sum(frames.end_s[-1] for frames in normal) / 3600)
        save_model(detectors, folder / MODEL_FILE)

        validated = _score(detectors, {s.name: s.validation for s in self.scenes}, "Validating")
        test_set = {scene.name: scene.test for scene in self.scenes}
        results = self.test(detectors, test_set, config.data, config.seed, folder)
        results |= measure_scenes(validated, "val", config.seed)
        return results | self._about_thresholds(detectors, min(hours)) | self._self_test(detectors)

    @staticmethod
    def default_data(settings: DetectorSettings) -> SceneData:
        return SceneData(scene=settings.scene, channel=settings.channel)

    @staticmethod
    def load_test_set(model: Sequence[Detector], data: SceneData, seed: int) -> TestSet:
        learned, test_set = model[0].settings.scenes, {}
        for name, listing in list_scenes(data, only_test=True).items():
            if learned and name not in learned:
                raise unknown("data.scene", name, learned)
            files = not_trained_on(listing.test, model[0].settings.training_files)
            test_set[name] = load_recordings(files, data, model[0].sample_rate)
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
        write_submission(scenes, folder)
        return about | measure_scenes(scenes, "test", seed)

    def _settings(self, rate: int, bf16: bool) -> DetectorSettings:
        config = self.config
        if not (level := NormalWindows([scene.train for scene in self.scenes]).typical_rms()):
            raise AudioanomError(f"the training audio in {config.data.name} is silent")
        heard = [one for scene in self.scenes for one in (*scene.train, *scene.held_out)]
        settings = DetectorSettings(
            network=config.model,
            sample_rate=rate,
            gain=config.audio.target_rms / level if config.audio.target_rms else 1.0,
            scoring=config.scoring,
            bf16=bf16,
            scene=config.data.scene,
            synthetic=not config.data.root,
            scenes=[scene.name for scene in self.scenes] if len(self.scenes) > 1 else [],
            channel=config.data.channel,
            training_files=fingerprints(one.recording.labelled for one in heard),
        )
        return settings_from(DetectorSettings, asdict(settings))  # checked as loading will check it

    def _wanted_rate(self) -> int:
        """The config's, or as much more as scoring.band_hz needs."""
        top_hz = (self.config.scoring.band_hz or [0])[-1]
        needed = 1000 * math.ceil(top_hz / MAX_BAND_SHARE / 1000)
        return min(max(self.config.audio.sample_rate, needed), MAX_SAMPLE_RATE)

    def _about_thresholds(self, detectors: Sequence[Detector], hours: float) -> Metrics:
        """`hours` of normal audio were scored out of sample."""
        per_hour = self.config.scoring.false_alarms_per_hour
        if hours < (needed := hours_to_count(per_hour)):
            rate = reachable_rate(per_hour, hours)
            inform(
                f"The threshold is extrapolated from {60 * hours:.1f} minutes of held-out audio, "
                f"and aims for a false-alarm rate of {rate:.3g} an hour. "
                f"Measuring a rate of {per_hour:g} an hour would take {needed:.3g} hours of audio."
            )
        return self._by_scene("threshold", [one.threshold for one in detectors]) | {
            "false_alarms_per_hour": per_hour,
            "held_out_hours": float(hours),
            "held_out_hours_needed": needed,
        }

    def _self_test(self, detectors: Sequence[Detector]) -> Metrics:
        if not self._prepared[0].tests_itself:
            return {}
        levels = []
        for detector, scene in zip(detectors, self.scenes, strict=True):
            levels.append(level_heard_db(detector, scene.held_out or scene.train, self.config.seed))
            test = f"Self-test{f' of {scene.name}' * bool(scene.name)}"
            if levels[-1] is None:
                warn(f"{test}: it misses most added sounds, even {LEVELS_DB[-1]} dB above normal")
            else:
                inform(
                    f"{test}: it finds half of added tones, noises and knocks at "
                    f"{levels[-1]:+.0f} dB against the normal sound."
                )
        return self._by_scene("self_test_db", levels)

    def _by_scene(self, key: str, values: Sequence[float | None]) -> Metrics:
        names = [f"{key}_by_scene/{scene}" for scene in self.settings.scenes]
        return dict(zip(names or [key], values, strict=True))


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
