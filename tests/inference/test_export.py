"""Exports, which take seconds each. test_runtime.py uses files that are already exported."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import torch
from conftest import FIXTURES, ROOT, hum

import audioanom
from audioanom.cli import main
from audioanom.inference.events import Frames
from audioanom.inference.onnx_operators import MAX_NETWORK_ROWS, sorting_network
from audioanom.inference.settings import ClassifierSettings
from audioanom.models import model_config
from audioanom.models.storage import save_model


def exported(model, folder):
    """The whole graph, and the model that runs its parts."""
    path = folder / "model.onnx"
    assert main(["export", str(model), str(path)]) == 0
    assert str(ROOT).encode() not in path.read_bytes()
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path), audioanom.load(path)


def streamed(detector, audio, blocks):
    stream = detector.stream()
    return Frames.join([*map(stream.push, np.array_split(audio, blocks)), stream.finish()]).score


@pytest.mark.parametrize("network", ["wavenet", "cae", "dcase_ae"])
def test_a_detector_gives_its_scores_whole_and_streamed(network, fitted, tmp_path):
    detector = audioanom.load(fitted(network).folder, "cpu")
    session, runtime = exported(fitted(network).folder, tmp_path)
    for seconds in (0.07, 0.5, 21.3):
        audio = hum(seconds, seed=1)
        audio[80_000:88_000] = 0  # only the floors under the logarithms keep this finite
        expected = detector.score(audio, 8000).score
        np.testing.assert_allclose(session.run(None, {"audio": audio})[0], expected, rtol=1e-4)
        np.testing.assert_allclose(streamed(runtime, audio, 23), expected, rtol=1e-4)


@pytest.mark.slow
def test_monitor_with_spectral_lines(tmp_path):
    detector = audioanom.load(FIXTURES / "format_5/lines")
    session, runtime = exported(FIXTURES / "format_5/lines", tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_5/probe.flac", dtype="float32")
    for audio in (probe[:512], probe[:20_001], np.concatenate([probe, np.zeros(16000, "f4")])):
        expected = detector.score(audio, 8000).score
        np.testing.assert_allclose(session.run(None, {"audio": audio})[0], expected, rtol=1e-4)
        for one in (detector, runtime):
            np.testing.assert_allclose(streamed(one, audio, 37), expected, rtol=1e-4)


@pytest.mark.slow
def test_monitor_with_the_other_views_and_accepted_sounds(tmp_path):
    detector = audioanom.load(FIXTURES / "format_3/accepted")
    session, runtime = exported(FIXTURES / "format_3/accepted", tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_3/probe.flac", dtype="float32")

    soundfile.write(tmp_path / "night.wav", probe, 8000)
    page = (ROOT / "docs/run-on-a-small-computer.md").read_text()
    example = re.search(r"```python\n(import json.*?)```", page, re.DOTALL)[1]
    code = f"import sys; sys.modules['torch'] = None\n{example}\nnp.save('scores', scores)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    expected = detector.score(probe, 8000).score
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, rtol=1e-4)

    loud = np.concatenate([probe, np.zeros(8000, "f4"), 100 * probe])
    for audio in (probe[:512], probe[:2049], probe[:20_001], loud):
        expected = detector.score(audio, 8000).score
        np.testing.assert_allclose(session.run(None, {"audio": audio})[0], expected, rtol=1e-4)
        np.testing.assert_allclose(streamed(runtime, audio, 111), expected, rtol=1e-4)

    for one in (detector, runtime):
        one.follow_drift(10)
    following = detector.score(loud, 8000).score
    assert not np.allclose(following, expected, rtol=0.01)
    np.testing.assert_allclose(streamed(runtime, loud, 111), following, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["tcan", "lstm_att", "diagnoser"])  # tcan has the TCNs' layers
def test_a_classifier_gives_its_probabilities(network, tmp_path):
    model = FIXTURES / "format_1" / network
    classifier, (session, runtime) = audioanom.load(model, "cpu"), exported(model, tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_1/probe.flac", dtype="float32")
    for clips in (probe[None], probe[:16000].reshape(2, -1), np.pad(probe, 4000)[None]):
        for found in (session.run(None, {"audio": clips})[0], runtime.probabilities(clips)):
            np.testing.assert_allclose(found, classifier.probabilities(clips), rtol=1e-4)
    about = json.loads(session.get_modelmeta().custom_metadata_map["audioanom"])
    assert about["labels"] == classifier.labels


@pytest.mark.slow
def test_the_cnn_gives_its_probabilities(tmp_path):
    torch.manual_seed(0)
    sizes = model_config("cnn")
    settings = ClassifierSettings(sizes, ["a", "b"], 16000, 2, False, [5, 5], "overlay", True)
    untrained = sizes.build_network(classes=2)
    classifier = sizes.build_classifier(untrained, settings, torch.device("cpu"))
    save_model(classifier, tmp_path / "model.safetensors")
    session, _ = exported(tmp_path, tmp_path)
    for clips in (torch.randn(1, 4000).numpy(), torch.randn(2, 32001).cumsum(1).numpy()):
        (found,) = session.run(None, {"audio": clips})
        np.testing.assert_allclose(found, classifier.probabilities(clips), rtol=1e-4)


@pytest.mark.slow
def test_a_classifier_of_faults_takes_one_view_or_both(tmp_path):
    model = FIXTURES / "format_2/fault_finder"
    classifier, (session, runtime) = audioanom.load(model, "cpu"), exported(model, tmp_path)
    probe, _ = soundfile.read(FIXTURES / "format_1/probe.flac", dtype="float32")
    for clips in (np.resize(probe, (2, 32000)), np.pad(np.resize(probe, 30000), 5000)[None]):
        (found,) = session.run(None, {"audio": clips})
        np.testing.assert_allclose(found, classifier.probabilities(clips), atol=2e-3)
        views = np.stack([clips, clips.clip(-0.02, 0.02)], axis=2)
        np.testing.assert_allclose(runtime.outputs(views), classifier.outputs(views), atol=0.02)


def test_the_sorting_network_sorts():
    for count in range(1, MAX_NETWORK_ROWS // 2 + 1):
        rows = np.random.default_rng(count).random((count, 2000))
        for pair in map(list, sorting_network(count)):
            rows[pair] = np.sort(rows[pair], axis=0)
        assert (np.diff(rows, axis=0) >= 0).all()
