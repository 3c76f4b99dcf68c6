"""`listen` on a recorder's folder."""

import json
import sys
from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np
import pytest
import soundfile
from listening import RATE, listening, pcm

import audioanom
from audioanom.cli import main
from audioanom.live import folder, watchdog
from audioanom.live.watchdog import Status

FIRST = datetime(2027, 1, 4, 3, 10)
# Files last 10 s, so one event lies in the first, one runs over three, and one is in the last.
AUDIO = pcm(60, 5, *range(18, 33), 54)


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("POLL_S", "MAX_POLL_S", "SETTLE_S"):
        monkeypatch.setattr(folder, name, 0.01)
    (tmp_path / "recorder").mkdir()
    return tmp_path / "recorder"


def record(recorder, *numbers):
    for number in numbers:
        path = recorder / f"pump3_{FIRST + timedelta(seconds=10 * number):%Y%m%d_%H%M%S}.wav"
        soundfile.write(path, AUDIO[number * 10 * RATE :][: 10 * RATE], RATE)
    return path


@pytest.fixture
def listen(pump, recorder, monkeypatch, capsys):
    """Listen until the files that are there have been read, and return the events' lines."""
    items, short_s = folder.Folder.__iter__, 0.1

    def until_stalled(self):
        with monkeypatch.context() as patch:
            patch.setattr(watchdog, "STALL_S", short_s)
            patch.setattr(folder, "PAUSE_MARGIN", 0)
            return iter([*takewhile(lambda item: item is not Status.STALLED, items(self))])

    monkeypatch.setattr(folder.Folder, "__iter__", until_stalled)

    def run_command(*arguments, status=0):
        capsys.readouterr()
        assert main(["listen", str(pump), str(recorder), *map(str, arguments)]) == status
        out, run_command.messages = capsys.readouterr()
        return [line for line in map(json.loads, out.splitlines()) if "onset_s" in line]

    return run_command


def onsets_s(lines, kind="end"):
    times = (datetime.fromisoformat(line["time"]) for line in lines if line["type"] == kind)
    return [(time.replace(tzinfo=None) - FIRST).total_seconds() for time in times]


def test_consecutive_files_are_one_stream_and_are_announced_once(listen, recorder, pump):
    last = record(recorder, *range(6))
    (recorder / "zz_broken.wav").write_text("no")
    lines, events = listen("--time", "+01:00"), audioanom.load(pump).detect(AUDIO, RATE)
    assert "zz_broken.wav is not readable" in listen.messages
    assert len(events) == 3
    assert onsets_s(lines) == pytest.approx([event.onset_s for event in events], abs=1e-3)
    assert lines[3]["offset_s"] == pytest.approx(events[1].offset_s - 10, abs=1e-3)
    assert (lines[5]["file"], lines[5]["time"][-6:]) == (str(last), "+01:00")
    last.touch()
    assert listen() == []


def test_kill_9_in_an_event_misses_no_file_and_repeats_no_line(listen, recorder, pump, tmp_path):
    record(recorder, 0, 1, 2)
    with listening(tmp_path, pump, recorder) as first:
        first.said("start", 2)
        assert listen(status=1) == []
        assert "already listening" in listen.messages
    record(recorder, 3, 4, 5)
    lines = first.lines + listen()
    assert [line["type"] for line in lines] == ["start", "end"] * 3
    assert onsets_s(lines, "start") == onsets_s(lines) == pytest.approx([5, 18, 54], abs=0.5)
    assert lines[3]["offset_s"] > 22.5


def test_a_fault_that_outlasts_a_stop_is_announced_from_where_it_ended(listen, recorder):
    record(recorder, 0, 1, 2)
    assert onsets_s(listen()) == pytest.approx([5, 18], abs=0.5)
    record(recorder, 3, 4, 5)
    assert onsets_s(listen(), "start") == pytest.approx([30, 54], abs=0.5)


def test_a_line_that_could_not_be_written_comes_after_a_restart(listen, recorder, monkeypatch):
    def write(_):
        raise OSError("No space left on device")

    record(recorder, 0)
    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", write)
        assert listen(status=1) == []
    assert [line["type"] for line in listen()] == ["start", "end"]


def test_a_file_that_grows_is_continued_and_a_reused_name_is_new(listen, recorder):
    path, audio = recorder / "latest.wav", pcm(30, 5, 21)
    for written, expected in [(audio[: 15 * RATE], [5]), (audio, [21]), (pcm(30, 9, seed=1), [9])]:
        soundfile.write(path, written, RATE)
        found = [line["onset_s"] for line in listen() if line["type"] == "end"]
        assert found == pytest.approx(expected, abs=0.5)


def heard(items, polls):
    """The audio in that many looks at the folder, with None for each gap."""
    found = []
    for _ in range(polls):
        for item in takewhile(lambda item: item not in (Status.WAITING, Status.STALLED), items):
            found.append(None if item is Status.GAP else item.samples[:, 0])
    return found


def test_an_unfinished_file_is_waited_for_and_read_only_once(recorder, monkeypatch):
    monkeypatch.setattr(watchdog, "STALL_S", 1e6)
    whole = (path := record(recorder, 0)).read_bytes()
    path.write_bytes(whole[:50_044])
    record(recorder, 1)
    items = iter(folder.Folder(recorder, folder.Clock(), []))
    assert heard(items, 5) == []
    path.write_bytes(whole)
    gap, *blocks = heard(items, 5)
    assert gap is None
    np.testing.assert_array_equal(np.concatenate(blocks) * 32768, AUDIO[: 20 * RATE])
    record(recorder, 3)  # one is missing
    assert [block is None for block in heard(items, 5)] == [True, False]


def test_a_folder_stalls_when_its_own_pace_is_broken():
    pace = folder._Pace()
    now = pace.changed_at
    for pause_s in (600, 600, 9000, 600):  # whole files, and an outage
        pace.note_change(now := now + pause_s, is_new_file=True)
    assert (pace.is_overdue(now + 610), pace.is_overdue(now + 800)) == (False, True)
    for second in range(240):  # files that grow every second
        pace.note_change(now := now + 1, is_new_file=second % 60 == 0)
    assert (pace.is_overdue(now + 5), pace.is_overdue(now + 14)) == (False, True)
