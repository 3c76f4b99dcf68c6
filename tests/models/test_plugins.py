"""Models from a package that is installed beside audioanom."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
from conftest import FIXTURES, ROOT, hum, with_whistles
from safetensors.torch import load_file

import audioanom
from audioanom import AudioanomError
from audioanom.classifiers.distortions.simulation import DISTORTIONS
from audioanom.inference.model_file import read_model_file, write_model_file

ENTRY_POINTS = """
[audioanom.detectors]
nearest_frames = nearest_frames:NearestFramesConfig
missing = no_such_module:Config
not_a_config = nearest_frames:NearestFramesScorer
[audioanom.classifiers]
linear_bands = linear_bands:LinearBandsConfig
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    site = shutil.copytree(ROOT / "tests/plugin", tmp_path / "site")
    (info := site / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(site)
    return info


@pytest.mark.slow
def test_a_detector_with_no_network_fits_saves_loads_and_detects(installed, tmp_path, fails):
    soundfile.write(tmp_path / "normal.wav", hum(80, seed=0), 8000)
    keys = [f"data.root={tmp_path}/normal.wav", f"output_dir={tmp_path}/run", "model.keep_every=3"]
    run = audioanom.fit("monitor", "model.name=nearest_frames", *keys)
    files = {path.name for path in run.folder.iterdir()}
    assert files == {"config.yaml", "model.safetensors", "metrics.json"}
    assert run.metrics["false_alarms_per_hour"] == 30

    detector = audioanom.load(run.folder)
    assert len(detector.scorer.calibration["frames"]) == pytest.approx(60 / 0.064 / 3, rel=0.05)
    (event,) = detector.detect(with_whistles(hum(20, seed=1), 8), 8000)
    np.testing.assert_allclose((event.onset_s, event.offset_s), (8, 9), atol=0.2)
    assert "cannot be exported" in fails("export", run.folder, tmp_path / "model.onnx")

    model = run.folder / "model.safetensors"
    metadata, tensors = read_model_file(model)
    write_model_file(
        tmp_path / "damaged", metadata, tensors | {"calibration.frames": torch.ones(3)}
    )
    with pytest.raises(AudioanomError, match=r"is damaged.*frames"):
        audioanom.load(tmp_path / "damaged")
    shutil.rmtree(installed)
    with pytest.raises(AudioanomError, match=r"'nearest_frames'.*install the plug-in"):
        audioanom.load(model)


@pytest.mark.slow
def test_a_network_trains_saves_loads_and_classifies(installed, speech, tmp_path):
    keys = [f"data.root={speech}", f"output_dir={tmp_path}/run", "trainer.max_epochs=1"]
    run = audioanom.fit("tcan_timit", "model.name=linear_bands", "data.workers=0", *keys)
    assert load_file(run.folder / "model.safetensors")["network.head.1.weight"].shape == (5, 64)
    (row,) = audioanom.load(run.folder).classify(hum(2, seed=0), 8000)
    assert row.label in DISTORTIONS


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("model.name=missing", "cannot load the plug-in 'missing'"),
        ("model.name=not_a_config", "is not a DetectorConfig"),
        ("model.name=nearest", "nearest_frames"),
        ("model.name=nearest_frames model.keep_every=0", "between 1 and 100"),
    ],
)
def test_mistakes_get_one_line(installed, keys, cause, fails):
    assert cause in fails("fit", "--config", "monitor", *keys.split())


def test_a_model_file_cannot_name_code_to_import(tmp_path, monkeypatch):
    (tmp_path / "marker.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    metadata, tensors = read_model_file(FIXTURES / "format_1/wavenet/model.safetensors")
    for change in ({"name": "marker:Config"}, {"network_class": "marker:Network"}):
        changed = metadata | {"network": metadata["network"] | change}
        write_model_file(tmp_path / "model.safetensors", changed, tensors)
        with pytest.raises(AudioanomError, match=r"unknown model\.name|damaged"):
            audioanom.load(tmp_path)
    assert not (tmp_path / "ran").exists()
