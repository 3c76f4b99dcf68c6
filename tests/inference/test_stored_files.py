"""The fixtures were written by the release that defined their format. Never regenerate them."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile
import torch
from conftest import FIXTURES
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import audioanom
from audioanom import AudioanomError
from audioanom.cli import main
from audioanom.inference.detector import Detector
from audioanom.training.checkpoints import read_checkpoint

FORMAT_1 = FIXTURES / "format_1"
SCORES = json.loads((FORMAT_1 / "scores.json").read_text())
MODEL = FORMAT_1 / "wavenet" / "model.safetensors"


def probe_scores(folder):
    model = audioanom.load(folder, "cpu")
    audio, _ = soundfile.read(FORMAT_1 / "probe.flac", dtype="float32")
    if isinstance(model, Detector):  # taken as at the model's rate, so no resampler plays a part
        errors = model.scorer.error(torch.from_numpy(audio), slice(4000, None, 4000)).detach()
        return [*model.score(audio, model.sample_rate).score[::4], *errors]
    return model.probabilities(torch.from_numpy(audio)[None])[0]


@pytest.mark.parametrize("name", SCORES)
def test_format_1_models_give_their_scores(name):
    np.testing.assert_allclose(probe_scores(FORMAT_1 / name), SCORES[name], rtol=1e-4)


@pytest.mark.parametrize("name", ["monitor", "dcase_ae"])
def test_format_2_models_give_their_scores_and_thresholds(name):
    stored = json.loads((FIXTURES / "format_2/scores.json").read_text())[name]
    detector = audioanom.load(FIXTURES / "format_2" / name, scene=stored["scene"])
    audio, _ = soundfile.read(FORMAT_1 / "probe.flac", dtype="float32")
    np.testing.assert_allclose(detector.score(audio, 8000).score[::4], stored["scores"], rtol=1e-4)
    assert detector.threshold == stored["threshold"]


@pytest.mark.parametrize("name", ["monitor", "accepted"])
def test_format_3_models_give_their_scores_and_thresholds(name):
    """Between them they hold every view, and what `accept` adds."""
    stored = json.loads((FIXTURES / "format_3/scores.json").read_text())[name]
    detector = audioanom.load(FIXTURES / "format_3" / name)
    audio, _ = soundfile.read(FIXTURES / "format_3/probe.flac", dtype="float32")
    scores = detector.score(audio, 8000).score[::4]
    np.testing.assert_allclose(scores, stored["scores"], rtol=1e-3, atol=1e-3)
    assert detector.threshold == stored["threshold"]


@pytest.mark.parametrize("name", ["lines", "lines.onnx"])
def test_a_format_5_model_gives_its_scores_and_names_the_line_that_changed(name):
    stored = json.loads((FIXTURES / "format_5/scores.json").read_text())
    detector, probe = audioanom.load(FIXTURES / "format_5" / name), FIXTURES / "format_5/probe.flac"
    np.testing.assert_allclose(detector.score(probe).score[::4], stored["scores"], rtol=1e-3)
    assert detector.threshold == stored["threshold"]
    assert [(one.cause, round(one.low_hz)) for one in detector.detect(probe)] == [("tone", 2456)]


def test_a_format_2_classifier_of_faults_gives_its_probabilities():
    folder = FIXTURES / "format_2/fault_finder"
    stored = json.loads((folder / "probabilities.json").read_text())
    np.testing.assert_allclose(probe_scores(folder), stored, atol=1e-4)


def test_a_format_4_classifier_of_faults_gives_its_logits_and_estimates():
    folder = FIXTURES / "format_4/fault_finder"
    audio, _ = soundfile.read(FORMAT_1 / "probe.flac", dtype="float32")
    stored = json.loads((folder / "outputs.json").read_text())
    np.testing.assert_allclose(
        audioanom.load(folder, "cpu").outputs(audio[None])[0], stored, atol=5e-3
    )
    assert read_checkpoint(folder / "last.ckpt")["audioanom"]["format_version"] == 4


@pytest.mark.parametrize(
    "name", ["format_1/wavenet", "format_1/tcan", *(f"format_{n}/monitor" for n in (2, 3, 5))]
)
@pytest.mark.slow
def test_stored_checkpoints_resume_to_those_models(name, tmp_path):
    for file in ("last.ckpt", "config.yaml"):
        shutil.copy(FIXTURES / name / file, tmp_path)
    config = str(tmp_path / "config.yaml")
    assert main(["fit", "--config", config, "--resume", f"output_dir={tmp_path}"]) == 0
    resumed, stored = (load_file(at / "model.safetensors") for at in (tmp_path, FIXTURES / name))
    weights = [key for key in stored if key.startswith("network.")]
    assert [resumed[key].tolist() for key in weights] == [stored[key].tolist() for key in weights]


@pytest.mark.slow
def test_an_unfinished_format_3_fit_of_faults_resumes_and_gains_the_new_outputs(tmp_path):
    shutil.copytree(FIXTURES / "format_3/fault_finder", tmp_path, dirs_exist_ok=True)
    before = read_checkpoint(tmp_path / "last.ckpt")["state_dict"]["network.head.1.0.weight"]
    config = str(tmp_path / "config.yaml")
    assert main(["fit", "--config", config, "--resume", f"output_dir={tmp_path}"]) == 0
    after = load_file(tmp_path / "model.safetensors")["network.head.1.0.weight"]
    assert 0 < (after - before).norm() < 0.2 * before.norm()
    assert "no_speech" in audioanom.load(tmp_path).labels


def altered(path, tensors=None, **changes):
    with safe_open(MODEL, "pt") as file:
        metadata = json.loads(file.metadata()["audioanom"]) | changes
    save_file(load_file(MODEL) | (tensors or {}), path, {"audioanom": json.dumps(metadata)})


HUGE = {"name": "wavenet", "stacks": 16, "layers_per_stack": 12, "residual_channels": 2048}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such model file"),
        (lambda path: path.write_bytes(MODEL.read_bytes()[:-10]), "damaged"),
        (lambda path: save_file({"w": torch.ones(1)}, path), "not an audioanom model"),
        (lambda path: altered(path, format_version=99), "version 99.*upgrade"),
        (lambda path: altered(path, network=HUGE), "weights do not fit"),
        (lambda path: altered(path, sample_rate="fast"), "damaged"),
        (lambda path: altered(path, {"calibration.mean": torch.ones(3)}), "calibration"),
        (lambda path: altered(path, {"network.input.bias": torch.ones(4) / 0}), "not finite"),
    ],
)
def test_a_bad_model_file_gets_one_clear_error(write, cause, tmp_path):
    write(tmp_path / "model.safetensors")
    with pytest.raises(AudioanomError, match=f"model.safetensors.*{cause}"):
        audioanom.load(tmp_path)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"audioanom": MakesAFolder()}, tmp_path / "last.ckpt")
    with pytest.raises(AudioanomError, match="damaged"):
        read_checkpoint(tmp_path / "last.ckpt")
    assert not (tmp_path / "ran").exists()


def test_loading_leaves_the_random_numbers_alone():
    before = torch.get_rng_state()
    audioanom.load(MODEL)
    assert torch.equal(torch.get_rng_state(), before)
