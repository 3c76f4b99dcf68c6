import json
import re
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import soundfile
import torch
from conftest import FIXTURES, ROOT, hum, with_whistles

import audioanom
from audioanom.cli import main
from audioanom.inference.classifier import Classifier
from audioanom.inference.settings import ClassifierSettings
from audioanom.models import model_config
from audioanom.models.storage import PACKAGED_MODEL, save_model

pytestmark = pytest.mark.slow


def exported(model, folder):
    assert main(["export", str(model), str(folder / "model.onnx")]) == 0
    assert str(ROOT).encode() not in (folder / "model.onnx").read_bytes()
    return onnxruntime.InferenceSession(folder / "model.onnx")


@pytest.mark.parametrize("network", ["wavenet", "cae", "dcase_ae"])
def test_onnxruntime_gives_a_detectors_scores(network, fitted, tmp_path):
    detector, session = (
        audioanom.load(fitted(network).folder, "cpu"),
        exported(fitted(network).folder, tmp_path),
    )
    for seconds in (0.07, 0.5, 31.3):
        audio = hum(seconds, seed=1)
        audio[80_000:88_000] = 0  # only the floors under the logarithms keep this finite
        (scores,) = session.run(None, {"audio": audio})
        np.testing.assert_allclose(scores, detector.score(audio, 8000).score, rtol=1e-4)


def test_the_documented_example_gives_monitors_scores_without_torch(pump, tmp_path):
    exported(pump, tmp_path)
    soundfile.write(tmp_path / "night.wav", with_whistles(hum(40, seed=2), 20), 8000)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)[1]
    code = f"import sys; sys.modules['torch'] = None\n{example}\nnp.save('scores', scores)"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "20." in said
    expected = audioanom.load(pump).score(tmp_path / "night.wav").score
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, rtol=1e-4)


@pytest.mark.parametrize("network", ["tcan", "lstm_att", "diagnoser"])
def test_onnxruntime_gives_a_classifiers_probabilities(network, tmp_path):
    model = FIXTURES / "format_1" / network
    classifier, session = audioanom.load(model, "cpu"), exported(model, tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_1/probe.flac", dtype="float32")
    for clips in (probe[None], probe[:16000].reshape(2, -1), np.pad(probe, 4000)[None]):
        expected = classifier.probabilities(torch.from_numpy(clips))
        np.testing.assert_allclose(session.run(None, {"audio": clips})[0], expected, rtol=1e-4)
    about = json.loads(session.get_modelmeta().custom_metadata_map["audioanom"])
    assert about["labels"] == classifier.labels


@pytest.mark.parametrize("network", ["tcn", "tcn_parallel", "cnn"])
def test_onnxruntime_gives_a_baselines_probabilities(network, tmp_path):
    torch.manual_seed(0)
    sizes = model_config(network)
    settings = ClassifierSettings(sizes, ["a", "b"], 16000, 2, False, [5, 5], "overlay", True)
    classifier = Classifier(sizes.build_network(classes=2), settings, torch.device("cpu"))
    save_model(classifier, tmp_path / "model.safetensors")
    session = exported(tmp_path, tmp_path)
    for clips in (torch.randn(1, 4000), torch.randn(2, 32001).cumsum(1)):
        (found,) = session.run(None, {"audio": clips.numpy()})
        np.testing.assert_allclose(found, classifier.probabilities(clips), rtol=1e-4)


def test_onnxruntime_gives_the_packaged_models_probabilities(tmp_path):
    session = exported(PACKAGED_MODEL, tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_1/probe.flac", dtype="float32")
    for clips in (np.resize(probe, (2, 32000)), np.pad(np.resize(probe, 30000), 5000)[None]):
        expected = audioanom.load(device="cpu").probabilities(torch.from_numpy(clips))
        np.testing.assert_allclose(session.run(None, {"audio": clips})[0], expected, atol=2e-3)
