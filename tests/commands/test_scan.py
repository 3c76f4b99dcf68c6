"""`scan`, with no model."""

import csv
import io
import json

import numpy as np
import pytest
import soundfile
from conftest import hum, noise, with_whistles

from audioanom.cli import main


@pytest.fixture
def scan(tmp_path, capsys, monkeypatch):
    """Writes the recordings, and gives the rows that a scan of them prints."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()

    def rows(recordings, *options, rate=8000, status=0):
        for name, audio in recordings.items():
            soundfile.write(f"in/{name}.wav", audio, rate)
        assert main(["scan", "in", *options]) == status
        out = capsys.readouterr().out
        if "--format=jsonl" in options:
            return [*map(json.loads, out.splitlines())]
        return [*csv.DictReader(io.StringIO(out))]

    return rows


def with_beeps(audio, hz, onsets_s, rate=8000, seconds=0.2):
    times, audio = np.arange(int(seconds * rate)) / rate, audio.copy()
    for onset_s in onsets_s:
        beep = 0.05 * np.sin(2 * np.pi * hz * times) * np.hanning(len(times))
        audio[int(onset_s * rate) :][: len(times)] += beep
    return audio


def test_a_faint_sound_is_found_among_other_places_and_every_output_is_written(scan, tmp_path):
    places = {"loud": 20 * noise(30), "silent": np.zeros(80000), "long": hum(200, 1)}
    places["20270102_030400"] = with_whistles(hum(30, 2), 12)
    outputs = "--report=page.html", "--summary=files.csv", "--scores=frames.csv", "--clips=clips"
    rows = scan(places, "--top=5", *outputs)
    best = next(row for row in rows if row["cause"] == "sound")
    assert (best["file"], best["count"]) == ("in/20270102_030400.wav", "1")
    assert [float(best[at]) for at in ("onset_s", "offset_s")] == pytest.approx([12, 13], abs=0.4)
    assert best["time"].startswith("2027-01-02T03:04:1")
    assert 2200 < int(best["low_hz"]) < 2500 < int(best["high_hz"]) < 2800
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert "20270102_030400.wav" in (tmp_path / "page.html").read_text()
    assert len((tmp_path / "files.csv").read_text().splitlines()) == 5
    assert len((tmp_path / "frames.csv").read_text().splitlines()) == pytest.approx(4220, abs=5)
    assert len([*(tmp_path / "clips").iterdir()]) == 5


def test_a_file_keeps_its_whole_length_so_that_later_labels_do_not_drift(scan, tmp_path):
    scan({"one": noise(2)}, "--summary=files.jsonl")
    assert json.loads((tmp_path / "files.jsonl").read_text())["seconds"] == 2


def test_the_level_is_that_of_all_channels_and_not_of_their_mix(scan, tmp_path):
    stereo = np.stack([noise(3, seed=1), noise(3, seed=2)], axis=1)
    scan({"one": stereo}, "--summary=files.jsonl")
    level_db = json.loads((tmp_path / "files.jsonl").read_text())["level_db"]
    assert level_db == pytest.approx(20 * np.log10(stereo.std()), abs=0.05)


def test_a_sound_that_repeats_takes_one_place_with_its_count(scan):
    files = {n: with_beeps(noise(60, seed=n), 1000, np.arange(2, 60, 6)) for n in range(20)}
    files[3] = with_beeps(files[3], 3000, [23])
    rows = scan(files, "--top=5", "--format=jsonl")
    beeps = [row["count"] for row in rows if 700 < row["low_hz"] < 1000 < row["high_hz"] < 1500]
    assert beeps == [200]
    assert ("in/3.wav", 23) in [(row["file"], round(row["onset_s"])) for row in rows[:2]]


def test_ultrasound_is_found_in_its_own_band(scan):
    calls = with_beeps(noise(10, 192000), 45000, np.arange(6, 6.5, 0.1), 192000, seconds=0.005)
    (best,) = scan({"bat": calls, "night": noise(10, 192000, 1)}, "--top=1", rate=192000)
    assert (best["file"], round(float(best["onset_s"]))) == ("in/bat.wav", 6)
    assert 40000 < int(best["low_hz"]) < 45000 < int(best["high_hz"]) < 50000


def test_a_sound_that_fills_its_file_is_found_against_the_others(scan):
    files = {n: noise(20, seed=n) for n in range(12)}
    files[5] += 5 * (hum(20, 5) - files[5])
    (best,) = scan(files, "--top=1")
    assert (best["file"], best["onset_s"], best["cause"]) == ("in/5.wav", "0.0", "spectrum")


def test_bad_files_do_not_end_the_scan(scan, tmp_path, fails):
    (tmp_path / "in/broken.wav").write_bytes(b"not audio")
    files = {"empty": np.zeros(0), "tiny": noise(0.01), "brief": noise(1)}
    (best,) = scan(files | {"good": with_whistles(hum(20, 0), 9)}, "--top=1", status=1)
    assert best["file"] == "in/good.wav"
    assert "--top must be between" in fails("scan", "in", "--top=0")
