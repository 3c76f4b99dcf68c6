import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from audioanom import AudioanomError, AudioanomWarning
from audioanom.audio.consecutive import consecutive_runs
from audioanom.audio.timestamps import Clock, iso_time, start_time, time_at


def time_of(path, *stated):
    time = start_time(Path(path), Clock.stated(stated))
    return time and time.isoformat()


def wav(path, chunk=None, body=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(10_000), 1000)
    if chunk:
        data = path.read_bytes() + struct.pack("<4sI", chunk, len(body)) + body
        path.write_bytes(b"RIFF" + struct.pack("<I", len(data) - 8) + data[8:])
    return path


def bext(text):
    return b"bext", bytes(320) + text.encode() + bytes(264)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "stated", "time"),
    [
        ("pump3_20270104_031000.wav", [], "2027-01-04T03:10:00"),
        ("2027-01-04T03-10-00.flac", [], "2027-01-04T03:10:00"),
        ("20270104T031000Z.wav", [], "2027-01-04T03:10:00+00:00"),
        ("a_20270104T031000-0500_tone.wav", [], "2027-01-04T03:10:00-05:00"),
        ("TANK_20270104_031000-0100.wav", [], "2027-01-04T03:10:00"),
        ("20271304_031000.wav", [], None),
        ("normal_id_00_00000012.wav", [], None),
        ("20270704_031000.wav", ["Europe/Oslo"], "2027-07-04T03:10:00+02:00"),
        ("20270104T031000Z.wav", ["+05:30"], "2027-01-04T08:40:00+05:30"),
        ("pump3_04-01-2027_0310.wav", ["%d-%m-%Y_%H%M", "UTC"], "2027-01-04T03:10:00+00:00"),
        ("2027/01/04/0310.wav", ["%Y/%m/%d/%H%M"], "2027-01-04T03:10:00"),
    ],
)
def test_times_in_names(name, stated, time):
    assert time_of(name, *stated) == time


def test_nothing_ambiguous_is_guessed(tmp_path):
    assert time_of(wav(tmp_path / "night.wav")) is None
    with pytest.warns(AudioanomWarning, match="order of day, month and year"):
        assert time_of("04-01-2027_031000.wav") is None
    with pytest.warns(AudioanomWarning, match="changes its clocks"):
        assert time_of("20271031_023000.wav", "Europe/Oslo") == "2027-10-31T02:30:00"
    with pytest.warns(AudioanomWarning, match="does not hold"):
        assert time_of("night.wav", "%Y%m%d") is None
    for stated in ("Europe/Olso", "../x", "%H%M%S", "%Y%m%d%Q", "%Y%m%d%d"):
        with pytest.raises(AudioanomError, match="pattern"):
            Clock.stated([stated])


def test_seconds_stay_exact_across_a_change_of_the_clocks():
    start = start_time(Path("20270328_013000.wav"), Clock.stated(["Europe/Oslo"]))
    assert iso_time(time_at(start, 7200)) == "2027-03-28T03:30:00.000+01:00"


@pytest.mark.parametrize(
    ("chunk", "time"),
    [
        (bext("2027-01-0403:10:00"), "2027-01-04T03:10:00"),
        (bext("1970-01-0100:00:07"), None),
        (
            (b"guan", b"GUANO|Version: 1.0\nTimestamp: 2027-01-04T03:10:00-07:00\0"),
            "2027-01-04T03:10:00-07:00",
        ),
        (
            (b"LIST", b"INFOICMT0\0\0\0Recorded at 03:10:00 04/01/2027 (UTC) by"),
            "2027-01-04T03:10:00+00:00",
        ),
        (
            (b"LIST", b"INFOICMT0\0\0\0Recorded at 03:10:00 04/01/2027 (UTC+5:30)"),
            "2027-01-04T03:10:00+05:30",
        ),
    ],
)
def test_times_in_a_wavs_metadata(chunk, time, tmp_path):
    assert time_of(wav(tmp_path / "take.wav", *chunk)) == time


def test_a_containers_creation_time_counts_unless_the_name_has_one(tmp_path):
    with av.open(path := tmp_path / "phone.m4a", "w") as container:
        container.metadata["creation_time"] = "2027-01-04T03:10:00Z"
        stream = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f4"), "fltp", "mono")
        frame.rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    assert time_of(path) == "2027-01-04T03:10:00+00:00"
    assert time_of(path.rename(tmp_path / "20260101_120000.m4a")) == "2026-01-01T12:00:00"


def test_runs_cross_midnights_folders_but_not_recorders(tmp_path):
    names = ["a/2027-01-04/20270104_235950", "a/2027-01-05/20270105_000000", "b/20270105_000010"]
    files = [wav(tmp_path / f"{name}.wav") for name in names]
    files += [wav(tmp_path / f"ZOOM000{n}.wav", *bext(f"2027-01-0403:10:{n}0")) for n in (1, 2, 4)]
    runs = [[files.index(one.file) for one in run] for run in consecutive_runs(files, Clock())]
    assert runs == [[0, 1], [2], [3, 4], [5]]
