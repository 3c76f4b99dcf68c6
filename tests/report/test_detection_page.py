"""What the report of `detect` and `scan` holds, read without a browser."""

import base64
import csv
import io
import os
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import hum, noise, with_whistles
from PIL import Image

import audioanom
from audioanom.cli import main
from audioanom.errors import AudioanomWarning
from audioanom.inference.events import Event, Frames
from audioanom.report import detection, media
from audioanom.report.detection import DetectionReport

EVENT = Event(2, 3, 4, 2.5, "tone", 2400, 2600, 12.34)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def level_frames(seconds):
    starts = np.arange(0, seconds, 0.1)
    return Frames(starts, starts + 0.1, np.ones(len(starts)))


def recording(name="night.wav", audio=None, rate=8000):
    audio = hum(5, seed=1) if audio is None else audio
    soundfile.write(os.fsencode(name), audio, rate, "FLOAT")
    return Path(name), level_frames(len(audio) / rate)


def written(report, failures=(), warnings=()):
    report.write(Path("report.html"), failures, warnings)
    return Path("report.html").read_text()


def page_of(file, frames, events, detector=None, **more):
    report = DetectionReport(detector, "pump", None)
    report.add(file, frames, events, **more)
    return written(report)


def words(page):
    return " ".join(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", "", page, flags=re.DOTALL).split())


def heading(page):
    return re.search(r"<h1>(.*?)</h1>", page, re.DOTALL)[1].strip()


def embedded(page, kind):
    return [io.BytesIO(base64.b64decode(one)) for one in re.findall(f'{kind};base64,([^"]+)', page)]


def test_events_come_first_in_groups_of_one_kind_and_names_stay_text(pump):
    audio, times = hum(100, seed=7), np.arange(8000) / 8000
    kinds = [np.sin(2 * np.pi * 2500 * times), np.sin(2 * np.pi * 900 * times), 150 * noise(1)]
    for number in range(9):
        audio[(5 + 10 * number) * 8000 :][:8000] += (0.02 + number / 400) * kinds[number % 3]
    (folder := Path("<img src=x onerror=alert(1)>")).mkdir()
    recording(folder / "<b>.wav", audio)
    assert main(["detect", str(pump), str(folder), "--report", "report.html"]) == 0
    page = Path("report.html").read_text()
    groups = page.split('<section class="group">')[1:]
    onsets = [re.findall(r"<time>(\d):([\d.]+) to", group) for group in groups]
    found = [[round((60 * int(m) + float(s) - 5) / 10) % 3 for m, s in one] for one in onsets]
    assert sorted(found) == [[0] * 3, [1] * 3, [2] * 3]
    assert page.rindex('class="event"') < page.index("Score over time")
    assert "<img src=x" not in page
    assert "<b>.wav" not in page
    assert page.count("&lt;img src=x") == 1  # the shared folder
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)


def test_lasting_changes_are_grouped_by_cause_band_and_direction(pump):
    events = [
        EVENT,
        replace(EVENT, low_hz=2450, high_hz=2700, change_db=3),
        replace(EVENT, low_hz=400, high_hz=450),
        replace(EVENT, change_db=-12),
        replace(EVENT, cause="spectrum"),
    ]
    page = page_of(*recording(), events, audioanom.load(pump))
    assert heading(page) == "5 unusual events in 4 groups"
    assert re.findall(r"<small>(\d) events? in", page) == ["2", "1", "1", "1"]


def test_an_event_shows_its_clock_time_cause_band_change_and_count():
    @dataclass(frozen=True)
    class Repeated(Event):
        count: int = 200

    start = datetime(2027, 1, 4, 23, 59, 59, tzinfo=timezone(timedelta(hours=1)))
    page = page_of(*recording(), [Repeated(**vars(EVENT))], start=start)
    assert "2027-01-05 00:00:01+01:00" in words(page)
    assert re.search(r"tone ?, 2.4 kHz to 2.6 kHz ?, \+12.3 dB ?, heard 200 times", words(page))
    assert "<input" not in page  # scan has no threshold, and no model to accept a sound


@pytest.mark.parametrize(("rate", "hz", "slowdown"), [(48000, 12000, 1), (192000, 45000, 4)])
def test_a_clip_holds_a_faint_high_sound(rate, hz, slowdown):
    times = np.arange(5 * rate) / rate
    squeal = 0.003 * np.sin(2 * np.pi * hz * times) * ((times > 2) & (times < 3))
    audio = squeal + 0.1 * np.sin(2 * np.pi * 200 * times) + noise(5, rate) / 10
    event = replace(EVENT, low_hz=0.98 * hz, high_hz=1.02 * hz)
    page = page_of(*recording(audio=audio, rate=rate), [event])
    clip, clip_rate = soundfile.read(*embedded(page, "audio/mpeg"))
    frequencies, spectrum = np.fft.rfftfreq(len(clip), 1 / clip_rate), np.abs(np.fft.rfft(clip))
    assert frequencies[(spectrum * (frequencies > 1000)).argmax()] == pytest.approx(
        hz / slowdown, abs=5
    )
    assert ("4 times slower" in page) == (slowdown == 4)


def test_an_event_across_files_has_a_clip_and_shows_in_each():
    report = DetectionReport(None, "", None)
    for name in "abcd":
        report.add(
            *recording(f"{name}.wav"), [replace(EVENT, offset_s=12, peak_s=11)] * (name == "a")
        )
    page = written(report)
    assert re.findall(r"(\w).wav <small>an earlier event goes on until ([\d:.]+)", page) == [
        ("b", "0:05.0"),
        ("c", "0:02.0"),
    ]
    assert soundfile.info(*embedded(page, "audio/mpeg")).duration == pytest.approx(4, abs=0.2)
    assert "going on in the next file" in page


def test_excerpts_may_overlap_come_in_any_order_and_pass_the_end():
    spans = [(50, 70), (3, 60), (4, 5), (95, 120), (130, 140)]
    found = dict(media.excerpts(np.array_split(np.arange(100.0), 13), spans, 1))
    assert [found[index].tolist() for index in range(5)] == [
        list(range(100))[start:stop] for start, stop in spans
    ]


@pytest.mark.parametrize("sounding_s", [0, 1])
def test_digital_silence_is_dark(sounding_s):
    page = page_of(*recording(audio=np.append(np.zeros(32000), noise(sounding_s))), [])
    brightness = np.array(Image.open(*embedded(page, "image/jpeg")).convert("L"))
    assert brightness[:, :48].max() < 10
    assert (brightness[:, -1].mean() > 100) == bool(sounding_s)


def test_the_heading_says_what_was_not_checked(pump):
    Path("broken.wav").write_text("no")
    detect = ["detect", str(pump), "--report", "report.html", "broken.wav"]
    assert main(detect) == 1
    page = Path("report.html").read_text()
    assert heading(page) == "No file could be checked"
    assert "broken.wav is not readable" in page
    report = DetectionReport(audioanom.load(pump), "pump", None)
    report.add(*recording(), [])
    page = written(report, ["a is empty", "b is empty"], ["night.wav is cut short"])
    assert heading(page) == "No unusual events; 2 files not checked; 1 warning"
    assert "night.wav is cut short" in page


def test_a_file_given_twice_counts_once(pump, capsys):
    file, _ = recording(audio=with_whistles(hum(15, seed=7), 8))
    Path("link.wav").symlink_to(file)
    names = [str(file), str(file.absolute()), "link.wav"]
    assert main(["detect", str(pump), *names, "--report", "report.html"]) == 0
    page = Path("report.html").read_text()
    assert heading(page).startswith("1 unusual event")
    assert "1 file, 0:15.0 of audio" in page
    output = capsys.readouterr()
    assert len(output.out.splitlines()) == 2
    assert "Skipped 2 of the 3 files" in output.err


def test_a_file_that_is_gone_keeps_its_events():
    file, frames = recording()
    file.unlink()
    with pytest.warns(AudioanomWarning, match="night.wav has no clips"):
        page = page_of(file, frames, [EVENT])
    assert heading(page) == "1 unusual moment; 1 warning"


def test_the_score_is_not_drawn_across_a_gap():
    file, frames = recording()
    page = page_of(file, frames[(frames.start_s < 1) | (frames.start_s > 4)], [])
    (path,) = re.findall(r'Score over time"><path d="([^"]+)', page)
    assert path.count("M") == 2


def test_the_trend_puts_each_score_at_its_date():
    report, first = DetectionReport(None, "", None), datetime(2027, 1, 4, tzinfo=UTC)
    east = timezone(timedelta(hours=12))
    starts = [first, (first + timedelta(1)).astimezone(east), first + timedelta(4), None]
    for number, (start, score) in enumerate(zip(starts, (1, 2, 4, 9), strict=True)):
        report.add(*recording(f"{number}.wav"), [], start, score)
    page = written(report)
    dots = re.findall(r"M([\d.]+) (\d+)h0", page.partition("<h2>Files")[0])
    assert sorted((float(x), int(y)) for x, y in dots) == [(1, 95), (25.5, 50), (99, 5)]
    assert "05 Jan" in page
    assert "leaves out 1 file" in page


@pytest.mark.parametrize("name", ["=1+1.wav", 'a,"b"\n.wav', os.fsdecode(b"caf\xe9.wav")])
def test_a_saved_line_names_the_file_from_any_folder(pump, name):
    page = page_of(*recording(name), [EVENT], audioanom.load(pump))
    (line,) = re.findall(r'"checkbox" value="([^"]+)', page)
    (cells,) = csv.reader(io.StringIO(os.fsdecode(base64.b64decode(line))))
    assert cells == [str(Path.cwd() / name), "2", "3"]


def test_a_page_shows_only_so_much_and_every_group_gets_a_clip(pump, monkeypatch):
    for name, most in (("MAX_TIMELINES", 1), ("MAX_CLIPS", 2), ("MAX_ROWS", 4)):
        monkeypatch.setattr(detection, name, most)
    report = DetectionReport(audioanom.load(pump), "pump", None)
    report.add(*recording("a.wav"), [EVENT] * 3)
    report.add(*recording("b.wav"), [replace(EVENT, cause="level", score=3)] * 2)
    page = written(report)
    assert [group.count("<audio") for group in page.split('class="group"')[1:]] == [1, 1]
    assert [page.count(part) for part in ('class="event"', "Score over time")] == [4, 1]
    for note in ("1 weaker events", "clips of 2 of these 4", "The 1 files with the highest"):
        assert note in page
