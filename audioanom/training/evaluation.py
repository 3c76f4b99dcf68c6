"""`audioanom evaluate`: the test that ends a fit, for a model that is already trained."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from audioanom import run_folder
from audioanom.config import SceneData, SpeechData
from audioanom.config_loading import load_evaluation_config
from audioanom.data.dcase import TEST
from audioanom.data.scene import load_scene
from audioanom.data.speech_clips import DistortedClips, load_speech
from audioanom.errors import AudioanomError
from audioanom.inference.classifier import Classifier
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import load_model
from audioanom.run_folder import Metrics
from audioanom.training import classifier_testing, detector_testing


def evaluate(path: Path, overrides: Sequence[str]) -> Metrics:
    model = load_model(path)
    config = load_evaluation_config(path, _data_it_learned(model), overrides)
    if not config.data.root and not model.settings.synthetic:
        raise AudioanomError("evaluate needs data.root: the folder that holds the corpus")
    if model.settings.synthetic:
        print("This model was trained on synthetic audio.", file=sys.stderr)
    folder = Path(config.output_dir) if config.output_dir else None
    if folder:
        run_folder.require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)

    if isinstance(model, Detector):
        scene = cast(SceneData, config.data)
        recordings = load_scene(scene, [TEST], model.sample_rate)[TEST]
        results = detector_testing.run_test(model, recordings, scene, config.seed, folder)
    else:
        data = cast(SpeechData, config.data)
        speech = load_speech(data, ["test"], config.seed)["test"]
        clips = DistortedClips(speech, data, config.seed, "test")
        results = classifier_testing.run_test(model, clips, config.seed, folder)
    if folder:
        run_folder.write_metrics(folder, results)
    return results


def _data_it_learned(model: Detector | Classifier) -> SceneData | SpeechData:
    if isinstance(model, Detector):
        return SceneData(scene=model.settings.scene)
    settings = model.settings
    data = SpeechData(snr_db=settings.snr_db, mixing=settings.mixing)
    longer_than_s = max(data.longer_than_s, settings.stretch_s)
    return replace(data, clip_s=settings.stretch_s, longer_than_s=longer_than_s)
