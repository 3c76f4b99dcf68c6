"""`audioanom evaluate`: the test that ends a fit, for a model that is already trained."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from audioanom import run_folder
from audioanom.config_data import Data, FaultData, SceneData, SpeechData
from audioanom.config_loading import load_evaluation_config
from audioanom.data.fault_clips import load_faulty_clips
from audioanom.data.layouts import list_scenes
from audioanom.data.scenes import load_recordings
from audioanom.data.speech_clips import DistortedClips, load_speech
from audioanom.errors import AudioanomError, unknown
from audioanom.inference.classifier import Classifier
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import load_every_scene
from audioanom.inference.settings import ClassifierSettings, DetectorSettings
from audioanom.run_folder import Metrics
from audioanom.training import classifier_testing, detector_testing, fault_testing
from audioanom.training.detector_metrics import Scored


def evaluate(path: Path, overrides: Sequence[str]) -> Metrics:
    model = load_every_scene(path)
    settings = (model if isinstance(model, Classifier) else model[0]).settings
    config = load_evaluation_config(path, _data_it_learned(settings), overrides)
    if not (config.data.root or getattr(config.data, "test_root", None) or settings.synthetic):
        raise AudioanomError("evaluate needs data.root: the folder that holds the labelled audio")
    if settings.synthetic:
        print("This model was trained on synthetic audio.", file=sys.stderr)
    folder = Path(config.output_dir) if config.output_dir else None
    if folder:
        run_folder.require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)

    if isinstance(model, list):
        scenes = cast(SceneData, config.data)
        scored = _score_scenes(model, scenes)
        results = detector_testing.run_test(
            scored, settings.network.name, scenes, config.seed, folder
        )
    elif isinstance(config.data, FaultData):
        faulty = load_faulty_clips(config.data, ["test"], config.seed)["test"]
        results = fault_testing.run_test(model, faulty, config.seed, folder)
    else:
        data = cast(SpeechData, config.data)
        speech = load_speech(data, ["test"], config.seed)["test"]
        clips = DistortedClips(speech, data, config.seed, "test")
        results = classifier_testing.run_test(model, clips, config.seed, folder)
    if folder:
        run_folder.write_metrics(folder, results)
    return results


def _score_scenes(detectors: list[Detector], data: SceneData) -> dict[str, list[Scored]]:
    learned, scored = detectors[0].settings.scenes, {}
    for name, listing in list_scenes(data, only_test=True).items():
        if learned and name not in learned:
            raise unknown("data.scene", name, learned)
        detector = detectors[learned.index(name) if learned else 0]
        recordings = load_recordings(listing.test, data, detector.sample_rate)
        scored[name] = detector_testing.score_recordings(detector, recordings, "Testing")
    if not any(scored.values()):
        raise AudioanomError(
            f"{data.test_root or data.name} has no labelled test audio: give data.root with "
            "normal/ and anomaly/ folders, or with event lists"
        )
    return scored


def _data_it_learned(settings: DetectorSettings | ClassifierSettings) -> Data:
    if isinstance(settings, DetectorSettings):
        return SceneData(scene=settings.scene)
    data = SpeechData(mixing=settings.mixing) if settings.mixing else FaultData()
    longer_than_s = max(data.longer_than_s, settings.stretch_s)
    return replace(
        data, snr_db=settings.snr_db, clip_s=settings.stretch_s, longer_than_s=longer_than_s
    )
