import csv
import io
import json

import numpy as np
import pytest
import soundfile
from conftest import FIXTURES, hum, with_whistles

import audioanom
from audioanom.cli import main

AUDIO = (with_whistles(hum(30, seed=7), 8, 21) * 32768).astype("<i2")


@pytest.fixture
def night(tmp_path):
    soundfile.write(tmp_path / "night.wav", AUDIO, 8000)
    return tmp_path / "night.wav"


@pytest.fixture
def detect(pump, capsys):
    def run_command(*arguments, model=pump, status=0):
        capsys.readouterr()
        assert main(["detect", str(model), *map(str, arguments)]) == status
        return capsys.readouterr().out

    return run_command


def rows(text, **dialect):
    return list(csv.DictReader(io.StringIO(text), **dialect))


def test_every_format_gives_the_events_of_the_python_call(detect, pump, night):
    events = audioanom.load(pump).detect(night)
    expected = [(round(event.onset_s, 3), round(event.offset_s, 3)) for event in events]
    assert len(expected) == 2
    text = detect(night)
    assert text.startswith("file,onset_s,offset_s,score,time,cause,low_hz,high_hz,change_db\n")
    assert [(float(row["onset_s"]), float(row["offset_s"])) for row in rows(text)] == expected
    lines = map(json.loads, detect(night, "--format", "jsonl").splitlines())
    assert [(line["onset_s"], line["offset_s"]) for line in lines] == expected
    labels = detect(night, "--format", "audacity").splitlines()[::2]  # each has a line for its band
    assert [tuple(map(float, label.split("\t")[:2])) for label in labels] == expected
    (second := night.with_name("second.wav")).write_bytes(night.read_bytes())
    table = rows(detect(night, second, "--format", "raven"), delimiter="\t")
    assert [float(row["File Offset (s)"]) for row in table] == [on for on, _ in expected] * 2
    assert float(table[2]["Begin Time (s)"]) == pytest.approx(30 + expected[0][0])


def test_every_detector_detects_and_the_threshold_given_wins(detect, any_run, night, tmp_path):
    detect(night, "--scores", tmp_path / "scores.csv", model=any_run.folder)
    written = [float(row["score"]) for row in rows((tmp_path / "scores.csv").read_text())]
    np.testing.assert_allclose(written, audioanom.load(any_run.folder).score(night).score, 1e-5)
    assert rows(detect(night, "--threshold", max(written) * 1.01, model=any_run.folder)) == []
    (event,) = rows(detect(night, "--threshold", 0, model=any_run.folder))
    assert (event["onset_s"], event["offset_s"]) == ("0.0", "30.0")


def test_bad_files_are_named_and_the_rest_go_on(pump, night, capsys, monkeypatch):
    monkeypatch.chdir(night.parent)
    night.rename("=night.wav")
    night.with_name("broken.wav").write_text("no")
    night.with_name("empty.wav").touch()
    soundfile.write("blip.wav", AUDIO[:4000], 8000)
    assert main(["detect", str(pump), "."]) == 1
    out, err = capsys.readouterr()
    assert [row["file"] for row in rows(out)] == ["./=night.wav"] * 2
    for cause in ("broken.wav is not readable", "empty.wav is an empty", "blip.wav is too short"):
        assert cause in err


def test_mistakes_cost_no_file(pump, night, fitted, fails, tmp_path):
    before = night.read_bytes()
    for output in (night, pump / "metrics.json", pump / "model.safetensors"):
        assert "will not overwrite" in fails("detect", pump, night, "--scores", output)
    assert "folder that exists" in fails("detect", pump, night, "--report", tmp_path / "no/a.html")
    assert night.read_bytes() == before
    assert "--threshold" in fails("detect", FIXTURES / "format_1/wavenet", night)
    assert "is a classifier" in fails("detect", FIXTURES / "format_1/tcan", night)
    assert "cae cannot follow drift" in fails(
        "detect", fitted("cae").folder, night, "--follow-drift", 60
    )
    with pytest.raises(audioanom.AudioanomError, match="is silent"):
        audioanom.load(fitted("cae").folder).detect(np.zeros(8000), 8000)
