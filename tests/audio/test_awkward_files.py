"""Joined, damaged and cut files, videos and pipes. Each holds a burst from 20 to 21 s."""

import io
import os
import sys
import threading
from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import soxr
from conftest import hum, noise, with_whistles

import audioanom
from audioanom import AudioanomError, AudioanomWarning
from audioanom.audio.live import piped_blocks
from audioanom.audio.reading import audio_files, opened, read_blocks

pytestmark = pytest.mark.filterwarnings(
    "error::audioanom.AudioanomWarning", "ignore:.*its clock jumps"
)

CODECS = {
    **dict.fromkeys(["m4a", "aac", "mp4"], "aac"),
    **dict.fromkeys(["opus", "webm", "mkv"], "libopus"),
    **dict.fromkeys(["mp3", "avi", "flv"], "libmp3lame"),
    **dict.fromkeys(["ts", "mpg"], "mp2"),
    "wma": "wmav2",
}
SOUND = noise(30)
SOUND[160_000:168_000] += 0.3 * np.sin(np.arange(8000))


def save(path, audio=SOUND, rate=48000, channels=1, lost_s=(0, 0), first_track=None):
    """`audio` is at 8 kHz. The packets within `lost_s` are not written."""

    def samples(mono):
        return np.stack([soxr.resample(mono, 8000, rate)] * channels)

    if not (codec := CODECS.get(path.suffix[1:])):
        with soundfile.SoundFile(path, "w", rate, channels) as file:
            for block in np.array_split(samples(audio).T, 30):  # Vorbis crashes on a long one
                file.write(block)
        return path
    layout, tracks = ("mono", "stereo")[channels - 1], [first_track, audio]
    with av.open(path, "w") as container:
        streams = [
            (container.add_stream(codec, rate, layout=layout, bit_rate=96000), one)
            for one in tracks
            if one is not None
        ]
        streams[-1][0].disposition = av.stream.Disposition.default.value
        for stream, one in streams:
            frame = av.AudioFrame.from_ndarray(samples(one), "fltp", layout)
            frame.rate, frame.pts = rate, 0
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                if not lost_s[0] < packet.pts * packet.time_base < lost_s[1]:
                    container.mux(packet)
    return path


def with_hole(path, fill):
    data = bytearray(path.read_bytes())
    data[len(data) // 5 : len(data) // 5 + len(data) // 10] = fill(len(data) // 10)
    path.write_bytes(data)
    return path


def assert_true_times(path):
    audio = np.concatenate(list(read_blocks(path, 8000)))
    loud_s = np.flatnonzero(np.abs(audio) > 0.15) / 8000
    assert (loud_s[0], loud_s[-1], len(audio) / 8000) == pytest.approx((20, 21, 30), abs=0.15)


@pytest.mark.parametrize("suffix", [*CODECS, "ogg"])
def test_a_whole_file_is_found_in_its_folder_and_read_without_a_warning(suffix, tmp_path):
    save(tmp_path / f"a.{suffix}", rate=44100 if suffix == "flv" else 48000)
    assert_true_times(*audio_files(tmp_path))


@pytest.mark.parametrize("second", [(48000, 1), (24000, 2)])
@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "caf", "ogg", "opus", "mp3", "m4a"])
def test_joined_files_are_read_to_the_end(suffix, second, tmp_path):
    path = tmp_path / f"a.{suffix}"
    first = save(path, SOUND[:80_000]).read_bytes()
    path.write_bytes(first + save(path, SOUND[80_000:], *second).read_bytes())
    assert_true_times(path)


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_lossless_files_of_any_length_join_exactly(suffix, tmp_path):
    paths = [save(tmp_path / f"{s}.{suffix}", noise(s, seed=s)) for s in (12, 1, 30, 13)]
    (joined := tmp_path / f"all.{suffix}").write_bytes(b"".join(p.read_bytes() for p in paths))
    expected = np.concatenate([soundfile.read(path)[0] for path in paths])
    assert np.array_equal(np.concatenate(list(read_blocks(joined, 48000))), expected)


@pytest.mark.parametrize("suffix", ["aac", "ts"])
def test_a_stream_may_change_its_rate_and_channels(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    first = save(path, SOUND[:80_000]).read_bytes()
    path.write_bytes(first + save(path, SOUND[80_000:], 32000, 2).read_bytes())
    with pytest.warns(AudioanomWarning, match=r"from 9\.\d to 10\.\d s"):
        assert_true_times(path)


@pytest.mark.parametrize("fill", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "junk"])
@pytest.mark.parametrize("suffix", ["flac", "ogg", "opus", "mp3", "aac", "m4a", "mkv", "ts", "avi"])
def test_audio_after_a_damaged_stretch_keeps_its_time(suffix, fill, tmp_path):
    with pytest.warns(AudioanomWarning, match="gap or damaged audio from [3-6]"):
        assert_true_times(with_hole(save(tmp_path / f"a.{suffix}"), fill))


@pytest.mark.parametrize("share", [0.01, 0.5])
def test_one_bad_byte_in_a_flac_costs_only_its_surroundings(share, tmp_path):
    whole = np.concatenate(list(read_blocks(path := save(tmp_path / "a.flac"), 48000)))
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] ^= 0x55
    path.write_bytes(data)
    with pytest.warns(AudioanomWarning, match="gap or damaged"):
        audio = np.concatenate(list(read_blocks(path, 48000)))
    assert not audio[audio != whole].any()
    assert (audio != whole).sum() < 48000


@pytest.mark.parametrize(
    ("name", "place", "value"), [("a.flac", 22, bytes(4)), ("a.wav", 40, b"\xff" * 4)]
)
def test_a_file_of_unknown_length_is_not_called_damaged(name, place, value, tmp_path):
    data = bytearray((path := save(tmp_path / name)).read_bytes())
    data[place : place + 4] = value
    path.write_bytes(data)
    assert_true_times(path)


@pytest.mark.parametrize("suffix", ["ogg", "opus", "wma", "mkv", "mp3", "avi"])
def test_a_file_that_is_cut_short_is_reported(suffix, tmp_path):
    data = (path := save(tmp_path / f"a.{suffix}")).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    with pytest.warns(AudioanomWarning, match=r"cut short or damaged at 1[3-6]\."):
        list(read_blocks(path, 8000))


def test_the_default_track_is_read(tmp_path):
    with pytest.warns(AudioanomWarning, match="2 audio tracks; read track 2"):
        assert_true_times(save(tmp_path / "a.mkv", first_track=noise(30)))


def test_an_opus_file_has_the_rate_that_it_was_made_from(tmp_path):
    with opened(save(tmp_path / "a.opus", rate=8000)) as timeline:
        assert timeline.rate == 8000


@pytest.mark.parametrize("suffix", ["wav", "m4a"])
def test_a_named_pipe_is_read(suffix, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = save(tmp_path / f"a.{suffix}").read_bytes()
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    assert_true_times(pipe)


@pytest.mark.parametrize(
    ("suffix", "skipped"), [("mp3", 0), ("mp3", 5001), ("aac", 0), ("mkv", 0), ("ts", 0)]
)
def test_an_encoded_stream_is_not_taken_for_pcm(suffix, skipped, tmp_path, monkeypatch):
    pipe = io.BytesIO(save(tmp_path / f"a.{suffix}", SOUND[:24000]).read_bytes()[skipped:])
    trickle = SimpleNamespace(read1=lambda _: pipe.read(3))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=trickle))
    with pytest.raises(AudioanomError, match="not raw PCM"):
        next(piped_blocks(8000, 1))


def test_a_gap_has_no_frames_and_raises_no_event(pump, tmp_path):
    audio, detector = with_whistles(hum(30, seed=9), 20), audioanom.load(pump)
    (expected,) = detector.detect(save(tmp_path / "whole.m4a", audio))
    path = with_hole(save(tmp_path / "a.m4a", audio), bytes)
    with pytest.warns(AudioanomWarning, match="gap or damaged"):
        (event,) = detector.detect(path)
    assert event.onset_s == pytest.approx(expected.onset_s, abs=0.15)
    with pytest.warns(AudioanomWarning, match="gap or damaged"):
        before, after = detector.detect(path, threshold=-1e9)
    assert (before.offset_s, after.onset_s) == pytest.approx((6, 9), abs=0.5)


def test_a_part_too_short_to_judge_is_left_out_and_a_gap_is_silence(tmp_path):
    path = save(tmp_path / "a.webm", lost_s=(5, 10))
    with pytest.warns(AudioanomWarning, match=r"from 4\.\d to 10\.\d s"):
        rows = audioanom.load().classify(path)
    (gap,) = [row for row in rows if row.start_s < 7 < row.end_s]
    assert (gap.label, round(gap.start_s), round(gap.end_s)) == ("silence", 5, 10)
    assert rows[-1].end_s == pytest.approx(30, abs=0.1)
    with pytest.warns(AudioanomWarning) as caught:
        rows = audioanom.load().classify(save(path, lost_s=(5, 29.7)))
    assert "left out a part" in str(caught[-1].message)
    assert rows[-1].end_s < 5
