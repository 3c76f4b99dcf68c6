import struct

import av
import numpy as np
import pytest
import soundfile
import soxr
from conftest import hum, noise, with_whistles

import audioanom
from audioanom import AudioanomError, AudioanomWarning
from audioanom.audio import ffmpeg
from audioanom.audio.reading import MonoResampler, read_blocks

SOUND = with_whistles(hum(20, seed=9), 12)


def read(path, rate=8000, channel=None):
    return np.concatenate(list(read_blocks(path, rate, channel)))


def encode(path, audio, rate, codec, **tags):
    with av.open(path, "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate, layout="mono", bit_rate=96000)
        frame = av.AudioFrame.from_ndarray(audio[None], "fltp", "mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def test_a_tag_in_another_encoding_does_not_stop_the_audio(tmp_path):
    encode(clean := tmp_path / "a.m4a", SOUND.astype("float32"), 8000, "aac", title="Cafe pump")
    assert b"Cafe" in clean.read_bytes()
    (tagged := tmp_path / "b.m4a").write_bytes(clean.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    np.testing.assert_equal(read(tagged), read(clean))


@pytest.mark.parametrize(
    ("name", "rate", "channels", "kind"),
    [
        ("a.wav", 192000, 1, ("PCM_32", None, "WAV")),
        ("a.wav", 44100, 8, ("PCM_24", None, "WAVEX")),
        ("a.wav", 11025, 2, ("FLOAT", None, "RF64")),
        ("a.WAV", 16000, 1, ("PCM_16", None, "NIST")),
        ("a.aiff", 22050, 2, ()),
        ("a.flac", 48000, 3, ()),
        ("a.ogg", 32000, 1, ()),
        ("a.mp3", 44100, 2, ()),
        ("a.m4a", 44100, 1, None),
    ],
)
def test_one_sound_in_any_format_gives_the_same_event(pump, tmp_path, name, rate, channels, kind):
    audio, detector = soxr.resample(SOUND, 8000, rate), audioanom.load(pump)
    if kind is None:
        encode(tmp_path / name, audio, rate, "aac")
    else:
        soundfile.write(tmp_path / name, np.stack([audio] * channels, axis=1), rate, *kind)
    (event,), (expected,) = detector.detect(tmp_path / name), detector.detect(SOUND, 8000)
    assert event.onset_s == pytest.approx(expected.onset_s, abs=0.13)
    assert event.offset_s == pytest.approx(expected.offset_s, abs=0.13)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_blocks_add_no_glitch(name, tmp_path, monkeypatch):
    monkeypatch.setattr(ffmpeg, "BLOCK", 5000)
    tone = 0.3 * np.sin(0.1 * np.arange(88200))
    soundfile.write(tmp_path / name, tone, 44100)
    assert np.abs(read(tmp_path / name, 44100)[3000:85000] - tone[3000:85000]).max() < 0.03


@pytest.mark.parametrize("block", [97, 4000, 10**6])
def test_an_inverted_channel_does_not_cancel_and_independent_ones_are_averaged(block):
    def mixed(*channels):
        conform, audio = MonoResampler(8000, 8000), np.stack(channels, axis=1)
        parts = [conform(audio[at : at + block]) for at in range(0, len(audio), block)]
        return np.concatenate([*parts, conform(np.empty(0), last=True)])

    left, right = np.pad(noise(2.01), (4000, 0)), noise(2.51, seed=1)
    np.testing.assert_allclose(mixed(left, -left[: len(left)]), left, atol=1e-8)
    np.testing.assert_allclose(mixed(right, right[::-1]), (right + right[::-1]) / 2, atol=1e-8)


@pytest.mark.parametrize("floor", [0, 1e-4], ids=["silence", "dither"])
@pytest.mark.parametrize("size", [1 / 32768, 1])
def test_one_opposed_sample_does_not_cancel_identical_channels(size, floor):
    audio = np.concatenate([floor * noise(1), noise(2)])
    both = np.stack([audio, audio], axis=1)
    both[410] = size, -size
    np.testing.assert_allclose(MonoResampler(8000, 8000)(both, True)[411:], audio[411:], atol=1e-8)


def test_channels_that_stop_opposing_each_other_do_not_cancel():
    audio = np.concatenate([10 * noise(1), noise(1)])
    both = np.stack([audio, np.concatenate([-audio[:8000], audio[8000:]])], axis=1)
    np.testing.assert_allclose(MonoResampler(8000, 8000)(both, True), audio, atol=1e-8)


def test_a_channel_can_be_chosen(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([noise(1), SOUND[:8000]], axis=1), 8000, "FLOAT")
    assert np.array_equal(read(tmp_path / "a.wav", channel=2), SOUND[:8000])
    with pytest.raises(AudioanomError, match="has no channel 3"):
        read(tmp_path / "a.wav", channel=3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stated", [0, 8000, None], ids=["none", "stale", "true, then tags"])
def test_a_wav_is_read_in_full_whatever_length_it_states(stated, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 8000)
    whole, data = read(path), bytearray(path.read_bytes())
    if stated is None:
        data += b"LIST" + struct.pack("<I", 2000) + b"INFO".ljust(2000, b"\0")
    else:
        data[4:8], data[40:44] = struct.pack("<I", 36 + stated), struct.pack("<I", stated)
    path.write_bytes(data)
    assert np.array_equal(read(path), whole)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.au", "a.caf", "a.w64", "a.rf64"])
def test_a_truncated_file_is_read_as_far_as_it_goes_and_reported(name, tmp_path):
    soundfile.write(path := tmp_path / name, SOUND, 8000)
    whole = read(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(AudioanomWarning, match=f"{name} is cut short"):
        part = read(path)
    assert len(part) == pytest.approx(len(whole) / 2, rel=0.1)
    assert np.array_equal(part, whole[: len(part)])


def test_a_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "other.wav", SOUND, 8000)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(AudioanomError, match="not readable audio"):
        read(tmp_path / "a.m4a")


@pytest.mark.parametrize(
    ("rate", "channels", "cause"), [(10, 1, "sample rate"), (8000, 65, "65 channels")]
)
def test_files_past_a_limit_are_refused(rate, channels, cause, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((100, channels)), rate)
    with pytest.raises(AudioanomError, match=cause):
        read(tmp_path / "a.wav")
