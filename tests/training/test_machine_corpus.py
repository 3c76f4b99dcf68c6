"""A fit and an evaluation on a folder laid out as DCASE's machines are."""

import json
from pathlib import Path

import pytest
import soundfile
from conftest import hum, with_whistles

import audioanom
from audioanom.cli import main

QUICK = ["model.name=dcase_ae", "trainer.max_epochs=1", "trainer.accelerator=cpu"]


def write(name, audio):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, audio, 8000)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_fit_writes_the_submission_tables():
    for number in range(8):
        write(f"data/fan/train/section_00_source_train_normal_{number}_x.wav", hum(10, number))
    write("data/fan/test/section_00_0000.wav", hum(10, 20))
    write("data/fan/test/section_00_0001.wav", with_whistles(hum(10, 21), 1, 3, 5, 7))
    assert main(["fit", "--config", "monitor", "data.root=data", "output_dir=run", *QUICK]) == 0
    table = Path("run/submission/anomaly_score_fan_section_00_test.csv").read_text()
    scores = dict(line.split(",") for line in table.splitlines())
    assert sorted(scores) == ["section_00_0000.wav", "section_00_0001.wav"]
    detector = audioanom.load("run")
    for name, score in scores.items():
        frames = detector.score(*soundfile.read(f"data/fan/test/{name}"))
        assert float(score) == pytest.approx(frames.score.mean(), rel=1e-3)


@pytest.mark.slow
def test_a_bare_model_file_is_not_tested_on_the_files_that_it_learned():
    for number in range(8):
        write(f"data/normal/{number}.wav", hum(10, number))
    assert main(["fit", "--config", "monitor", "data.root=data", "output_dir=run", *QUICK]) == 0
    Path("run/model.safetensors").rename("model.safetensors")
    write("data/normal/new.wav", hum(10, 20))
    write("data/anomaly/whistle.wav", with_whistles(hum(10, 21), 1, 3, 5, 7))
    assert main(["evaluate", "model.safetensors", "data.root=data", "output_dir=again"]) == 0
    assert json.loads(Path("again/metrics.json").read_text())["test/clips"] == 2
