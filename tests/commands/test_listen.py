"""`listen` on a pipe and a microphone."""

import io
import json
import sys
import time
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
from listening import RATE, listening, pcm

import audioanom
from audioanom.cli import main
from audioanom.inference.events import Onset
from audioanom.live.timeline import Timeline
from audioanom.live.urls import public_name
from audioanom.live.watchdog import Chunk

AUDIO = pcm(30, 8, 21)


def timestamp(line):
    return datetime.fromisoformat(line["time"]).timestamp()


def test_a_pipe_gives_detects_events_and_their_clips(pump, monkeypatch, capsys, tmp_path):
    stereo = np.stack([AUDIO, AUDIO], axis=1)
    pipe = io.BytesIO(stereo.tobytes())
    buffer = SimpleNamespace(read1=lambda _: pipe.read(1001))  # splits samples and channels
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=bool, buffer=buffer))
    assert main(["listen", str(pump), "--channels", "2", "--clips", str(tmp_path)]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["type"] for line in lines] == ["start", "end"] * 2
    events = audioanom.load(pump).detect(AUDIO, RATE)
    for start, end, event in zip(lines[::2], lines[1::2], events, strict=True):
        assert (start["time"], start["onset_s"]) == (end["time"], end["onset_s"])
        for key in ("onset_s", "offset_s", "score"):
            assert end[key] == pytest.approx(getattr(event, key), rel=1e-4)
        assert end["cause"] == event.cause
        clip, rate = soundfile.read(end["clip"])
        expected = stereo[round((event.onset_s - 2) * RATE) :][: len(clip)] / 32768
        assert (rate, len(clip) / rate > event.offset_s - event.onset_s + 3) == (RATE, True)
        np.testing.assert_array_equal(clip, expected)


def test_a_sound_is_announced_within_three_seconds_and_sigterm_ends_it(pump, tmp_path):
    with listening(tmp_path, pump) as listener:
        listener.feed(pcm(11, 8, 9, 10))
        assert listener.said("start")["onset_s"] == pytest.approx(8, abs=0.5)
        assert listener.types == ["start"]
        listener.terminate()
    assert listener.types == ["start", "end"]
    assert listener.lines[1]["offset_s"] == pytest.approx(11, abs=0.1)
    assert listener.messages == "Listening to 16-bit PCM on standard input: 8000 Hz, 1 channel.\n"


def test_a_stall_scores_what_is_held_and_the_clock_goes_on(pump, tmp_path):
    audio = pcm(4, 3)  # it fits in a pipe, and its whistle is still held when it stops
    with listening(tmp_path, pump, stall_s=2) as listener:
        listener.said("stalled")
        for count in (1, 2):
            before = time.time()
            listener.feed(audio)
            start = listener.said("start", count)
            stalled = listener.said("stalled", count + 1)
            assert before <= timestamp(stalled) + 0.01 < time.time()
            assert start["onset_s"] == pytest.approx(4 * count - 1, abs=0.5)
            assert timestamp(stalled) - timestamp(start) == pytest.approx(1, abs=0.6)
        listener.process.stdin.close()
        assert listener.process.wait() == 0
    assert listener.types == ["stalled", *["resumed", "start", "end", "stalled"] * 2]


@pytest.mark.parametrize(("onset_s", "expected"), [(49.5, 49.5), (50, 55), (70, 75)])
def test_clock_times_follow_a_dropout_and_ignore_a_delay(onset_s, expected):
    timeline, epoch = Timeline(), 1_800_000_000
    for second in range(int(onset_s) + 3):
        arrival = second + 1 + 5 * (second >= 50) + 1.5 * (second in (70, 71))
        timeline.add(Chunk(1000, np.zeros((1000, 1)), epoch + arrival), second)
    place = timeline.begin(Onset(onset_s))
    assert place.start.utcoffset() is not None
    assert place.start.timestamp() + place.onset_s - epoch == pytest.approx(expected)


def test_a_microphone_is_read_at_its_own_rate_until_ctrl_c(pump, monkeypatch, capsys):
    class InputStream(io.BytesIO):
        def __init__(self, rate, *_):
            assert rate == 48000
            audio = soxr.resample(AUDIO[: int(10.5 * RATE)] / 32768, RATE, rate)
            self.blocks = list(np.split(audio[:, None], 105))

        def read(self, _):
            if not self.blocks:
                raise KeyboardInterrupt
            return self.blocks.pop(0), False

    device = SimpleNamespace(InputStream=InputStream, PortAudioError=RuntimeError)
    device.query_devices = lambda *_: {"default_samplerate": 48000.0}
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    assert main(["listen", str(pump), "--microphone"]) == 130
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["type"] for line in lines] == ["start", "end"]


def test_mistakes_get_one_line_without_the_password(pump, fails, tmp_path):
    url = "rtsp://me:hunter2@127.0.0.1:1/pump"
    for arguments, cause in [
        ([url], "the model first"),
        ([pump, url.removeprefix("rtsp://")], "must be a folder that exists, or a URL"),
        ([pump, url.replace("rtsp", "ftp")], "unknown kind of URL 'ftp'"),
        ([pump, "--rate", 8000, url], "cannot be used with a SOURCE"),
        ([pump, url, "--time", "UTC"], "--time is for a folder"),
        ([pump, tmp_path, "--clips", tmp_path / "clips"], "--clips must be outside"),
        ([pump, tmp_path, "--webhook", url], "--webhook must be"),
        ([pump, tmp_path, "--webhook", "http://me:hunter2/x@127.0.0.1"], "--webhook must be"),
        ([pump, tmp_path, "--metrics-port", 70000], "from 1 to 65535"),
    ]:
        message = fails("listen", *arguments)
        assert cause in message
        assert "hunter2" not in message


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://me:p@ss@camera:554/live?token=secret", "rtsp://camera:554"),
        ("https://chat/services/secret", "https://chat"),
        ("http://[::1]:80?secret", "http://[::1]:80"),
        ("rtsp://me:12/34@camera/live", "rtsp://..."),
        ("rtsp://camera/live?key=a@secret", "rtsp://..."),
    ],
)
def test_a_url_is_named_by_its_host_alone(url, name):
    assert public_name(url) == name


def test_a_mistyped_option_does_not_show_its_password(capsys):
    with pytest.raises(SystemExit):
        main(["listen", "pump", "--webhok=https://me:hunter2@127.0.0.1/token"])
    assert capsys.readouterr().err.endswith("arguments: --webhok=https://127.0.0.1\n")
