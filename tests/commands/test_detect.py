import base64
import csv
import io
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from conftest import FIXTURES, hum, with_whistles
from playwright.sync_api import sync_playwright

import audioanom
from audioanom.cli import main
from audioanom.report import detection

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
    table = rows(detect(night, "--format", "raven", night), delimiter="\t")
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


def test_listen_gives_detects_events_each_within_three_seconds(
    detect, pump, night, monkeypatch, capsys
):
    expected = [json.loads(line) for line in detect(night, "--format", "jsonl").splitlines()]
    pipe, news = io.BytesIO(np.stack([AUDIO, AUDIO], axis=1).tobytes()), []

    def read1(_):
        lines = capsys.readouterr().out.splitlines()
        news.extend(json.loads(line) | {"heard_s": pipe.tell() / 32000} for line in lines)
        return pipe.read(1001)  # splits samples and channels

    monkeypatch.setattr(
        sys, "stdin", SimpleNamespace(isatty=bool, buffer=SimpleNamespace(read1=read1))
    )
    assert main(["listen", str(pump), "--rate", "8000", "--channels", "2"]) == 0
    assert [one["type"] for one in news] == ["start", "end"] * 2
    for start, end, event, true_s in zip(news[::2], news[1::2], expected, (8, 21), strict=True):
        assert start["heard_s"] - min(true_s, start["onset_s"]) < 3
        for key in ("onset_s", "offset_s", "score"):
            assert end[key] == pytest.approx(event[key], rel=1e-4)


def test_listen_speaks_while_its_pipe_is_open_and_loads_no_training_code(pump):
    command = [sys.executable, "-X", "importtime", "-m", "audioanom", "listen", str(pump)]
    with (
        (pump.parent / "imports.txt").open("w+") as imports,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=imports
        ) as process,
    ):
        process.stdin.write(AUDIO[: 11 * 8000].tobytes())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["type"] == "start"
        process.stdin.close()
        assert json.loads(process.stdout.readline())["type"] == "end"
        assert process.wait() == 0
        imports.seek(0)
        assert not re.search(r"\| +(lightning|mlflow|matplotlib|scipy)\n", imports.read())


def test_a_microphone_is_read_at_its_own_rate_until_ctrl_c(pump, monkeypatch, capsys):
    class InputStream(io.BytesIO):
        def __init__(self, rate, *_):
            assert rate == 48000
            audio = soxr.resample(AUDIO[: int(10.5 * 8000)] / 32768, 8000, rate)
            self.blocks = list(np.split(audio[:, None], 105))

        def read(self, _):
            if not self.blocks:
                raise KeyboardInterrupt
            return self.blocks.pop(0), False

    device = SimpleNamespace(InputStream=InputStream, PortAudioError=RuntimeError)
    device.query_devices = lambda *_: {"default_samplerate": 48000.0}
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    assert main(["listen", str(pump), "--microphone"]) == 130
    assert [json.loads(line)["type"] for line in capsys.readouterr().out.splitlines()] == [
        "start",
        "end",
    ]


def test_the_report_plays_and_explains_each_event_and_keeps_names_as_text(detect, night, tmp_path):
    folder = tmp_path / "<img src=x onerror=alert(1)>"
    folder.mkdir()
    shutil.move(night, folder)
    soundfile.write(folder / "louder.wav", 2 * hum(20, seed=8), 8000)
    (folder / "broken.wav").write_text("no")
    detect(folder, "--report", tmp_path / "report.html", status=1)
    page = (tmp_path / "report.html").read_text()
    assert "<img src=x" not in page
    assert "broken.wav is not readable" in page
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    scores = [float(score) for score in re.findall(r"<small>score ([\d.]+)", page)]
    assert (len(scores), scores) == (3, sorted(scores, reverse=True))
    assert len(re.findall(r"<p>2\.[45]\d* kHz[^<]* louder", page)) == 2
    assert re.search(r"Hz to 3\.\d+ kHz: up to [678] dB louder", page)
    for clip in re.findall(r'data:audio/mpeg;base64,([^"]+)', page):
        audio, rate = soundfile.read(io.BytesIO(base64.b64decode(clip)))
        assert 2.5 < len(audio) / rate < 8.5
        assert np.abs(audio).max() > 0.5


def test_a_report_shows_only_so_much_in_full(detect, night, tmp_path, monkeypatch):
    for name, most in (("MAX_TIMELINES", 1), ("MAX_CARDS", 1), ("MAX_ROWS", 3)):
        monkeypatch.setattr(detection, name, most)
    soundfile.write(tmp_path / "again.wav", AUDIO, 8000)
    detect(tmp_path, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert [page.count(part) for part in ("<audio", "Score over time", '<tr id="event')] == [
        1,
        1,
        2,
    ]
    assert "1 weaker events" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_works_in_a_browser_with_no_other_request(detect, night, tmp_path):
    detect(night, "--report", report := tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 400, "height": 700}, offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        page.click(".marks a[title^='Event 2,']")
        assert page.url.endswith("#event-2")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        play = "async clip => { await clip.play(); return clip.duration }"
        assert 2.5 < page.eval_on_selector("#event-2 audio", play) < 5
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
