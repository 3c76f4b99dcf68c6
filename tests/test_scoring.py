import numpy as np
import pytest
import soundfile
import soxr
import torch
from conftest import noise

import audioanom
from audioanom import AudioanomError
from audioanom.audio import mulaw
from audioanom.audio.features import less_running_median
from audioanom.inference import prediction
from audioanom.inference.detector import Detector, Frames
from audioanom.inference.scorer import calibrate


@pytest.fixture
def detector(run):
    return audioanom.load(run.folder, "cpu")


@pytest.fixture
def noise_detector(detector):
    return Detector(detector.prediction, calibrate(detector.prediction, [[noise(30, seed=9)]]))


@pytest.mark.parametrize(("rate", "block"), [(8000, 333), (8000, 50_000), (44100, 4000)])
def test_any_block_size_gives_the_same_frames_within_two_seconds(detector, rate, block):
    audio = noise(12.01, rate)
    stream, parts = detector.stream(rate), []
    for start in range(0, len(audio), block):
        parts.append(stream.push(audio[start : start + block]))
        heard_s = min(start + block, len(audio)) / rate
        assert sum(map(len, parts)) * 0.064 > heard_s - 2
    streamed, whole = Frames.join([*parts, stream.finish()]), detector.score(audio, rate)
    np.testing.assert_allclose(streamed.score, whole.score, rtol=1e-4)
    np.testing.assert_array_equal(streamed.start_s[1:], whole.end_s[:-1])
    assert (whole.start_s[0], whole.end_s[-1]) == (0, pytest.approx(12.01))


def test_scores_ignore_audio_more_than_two_seconds_ahead(detector):
    audio = noise(10)
    changed = np.concatenate([audio[:48000], 30 * audio[48000:]])
    before, after = detector.score(audio, 8000), detector.score(changed, 8000)
    early = before.start_s <= 4
    np.testing.assert_array_equal(before.score[early], after.score[early])
    assert not np.allclose(before.score[~early], after.score[~early])


def test_a_faint_tone_is_found_where_it_is(noise_detector):
    audio = noise(12)
    audio[48000:56000] += 0.005 * np.sin(np.arange(8000) * 1.3)
    frames = noise_detector.score(audio, 8000)
    assert 6 < frames.start_s[frames.score.argmax()] < 7
    assert frames.score.max() > 1.5
    assert frames.score[frames.end_s < 5].max() < 1.3


def test_the_edges_of_a_recording_do_not_look_unusual(noise_detector):
    scores = np.mean([noise_detector.score(noise(3.03, seed=n), 8000).score for n in range(12)], 0)
    assert scores == pytest.approx(1, abs=0.1)


def test_files_and_arrays_of_any_shape_agree(detector, tmp_path):
    pcm = (soxr.resample(noise(4), 8000, 22050) * 32768).astype(np.int16)
    soundfile.write(tmp_path / "stereo.flac", np.stack([pcm, pcm], axis=1), 22050)
    expected = detector.score(pcm / 32768, 22050).score
    np.testing.assert_allclose(detector.score(pcm, 22050).score, expected, rtol=1e-4)
    np.testing.assert_allclose(detector.score(tmp_path / "stereo.flac").score, expected, rtol=1e-4)


@pytest.mark.parametrize("audio", [np.zeros(9000), np.ones(9000) * 5, noise(0.07), noise(0.13)])
def test_odd_audio_gives_finite_scores(detector, audio):
    scores = detector.score(audio, 8000).score
    assert len(scores) == len(audio) // 512
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(0), 8000, "too short"),
        (noise(0.01), 8000, "too short"),
        (np.full(8000, np.nan), 8000, "NaN"),
        (np.zeros((2, 8000)), 8000, r"\(time, channels\)"),
        (noise(1), None, "sample_rate"),
        (noise(1), 16, "sample rate"),
        ("missing.wav", None, "missing.wav"),
    ],
)
def test_bad_audio_names_its_fault(detector, audio, rate, cause):
    with pytest.raises(AudioanomError, match=cause):
        detector.score(audio, rate)


@torch.no_grad()
def test_the_papers_score_takes_each_window_alone(detector):
    windows = noise(1).reshape(10, 800)
    expected = []
    for window in torch.from_numpy(windows):
        codes = mulaw.to_codes(window * detector.settings.gain)[None]
        output = detector.prediction.network(codes)
        levels = output.argmax(dim=2) / 127.5 - 1 if output.dim() == 3 else output
        expected.append((levels - (codes / 127.5 - 1)).square().mean().item())
    np.testing.assert_allclose(detector.prediction.paper_scores(windows), expected, rtol=1e-4)


@pytest.mark.parametrize(("trained", "fast"), [(True, True), (True, False), (False, True)])
def test_bf16_is_used_where_trained_and_fast(detector, monkeypatch, trained, fast):
    exact = detector.score(noise(1), 8000).score
    monkeypatch.setattr(prediction, "is_fast_at_bf16", lambda device: fast)
    detector.settings.bf16 = trained
    tuned = prediction.Prediction(
        detector.prediction.network, detector.settings, torch.device("cpu")
    )
    scores = Detector(tuned, detector.calibration).score(noise(1), 8000).score
    assert np.array_equal(scores, exact) != (trained and fast)
    np.testing.assert_allclose(scores, exact, rtol=0.02)


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_scores(run, detector):
    scores = audioanom.load(run.folder, "cuda").score(noise(20), 8000).score
    np.testing.assert_allclose(scores, detector.score(noise(20), 8000).score, rtol=1e-3)


def test_the_running_median_uses_the_frames_that_exist():
    frames = np.array([5.0, 1, 9, 3, 7, 2])[:, None]
    medians = [1, 5, 3, 3, 3, 3]  # of two back and one ahead; the lower middle value
    contrast = less_running_median(frames, slice(0, 6), before=2, after=1)
    assert (frames - contrast).ravel().tolist() == medians
