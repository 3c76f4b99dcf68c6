"""A machine's own tones, far below the noise around it."""

from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from conftest import FIXTURES, noise

import audioanom
from audioanom.cli import main
from audioanom.detectors.monitor.front_end import FrontEnd
from audioanom.detectors.monitor.grids import DB
from audioanom.detectors.monitor.line_search import steady_lines
from audioanom.detectors.monitor.zoom import WINDOW_FRAMES, Zoom
from audioanom.inference.settings import Scoring

RATE, FRAME, WINDOW_S = 8000, 512, 1.024
BLADES_HZ = np.array([1230, 2460, 3075])


def sines(seconds, hertz, levels):
    times = np.arange(int(seconds * RATE))[:, None] / RATE
    return (np.sin(2 * np.pi * times * hertz) * levels).sum(axis=1).astype("f4")


def factory(seconds, seed, speed=1, levels=(1, 1, 1)):
    """Each of the fan's tones is 23 dB below the noise. A neighbour changes its own every 10 s."""
    hiss, rng = noise(seconds, seed=seed), np.random.default_rng(seed)
    others = [sines(10, rng.uniform(100, 3500, 3), 1) for _ in range(0, seconds, 10)]
    tones = sines(seconds, speed * BLADES_HZ, levels) + np.concatenate(others)[: len(hiss)]
    return hiss + 0.1 * hiss.std() * tones


def lines_hz(audio, **scoring):
    settings = SimpleNamespace(sample_rate=RATE, gain=1, scoring=Scoring(**scoring))
    segment = SimpleNamespace(blocks=lambda: [audio], seconds=len(audio) / RATE)
    return steady_lines(FrontEnd(settings, FRAME), [segment]).numpy() / WINDOW_S


def test_only_the_tones_that_stay_are_lines_and_only_within_the_band():
    audio = factory(60, seed=0)
    np.testing.assert_allclose(lines_hz(audio), BLADES_HZ, rtol=0.002)
    np.testing.assert_allclose(lines_hz(audio, band_hz=[2000, 2800]), [2460], rtol=0.002)


@pytest.mark.parametrize("seconds", [1, 30, 60, 700])
def test_noise_and_silence_have_no_lines(seconds):
    assert len(lines_hz(noise(seconds, seed=seconds))) == 0
    assert len(lines_hz(np.zeros(seconds * RATE, "f4"))) == 0


@pytest.mark.parametrize("line", [100, 159, 160, 2047])
def test_the_zoom_gives_a_tones_prominence_at_any_bin(line):
    hiss = noise(41, seed=1)
    audio = torch.from_numpy(hiss + sines(41, [line / WINDOW_S], 0.5 * hiss.std()))
    zoom = Zoom(torch.tensor([line, line + 500]), FRAME, floor_rms=0)
    subbands = zoom.subbands(audio, 0, 40 * WINDOW_FRAMES).view(40, WINDOW_FRAMES, -1)
    tone, nothing = zoom.prominences(subbands).mean(dim=0) / DB
    # Over three or seven bins, the tone has 0.125 × 4096 times the power of one bin of noise.
    expected = 10 * np.log10(512 / (3 if line < 1000 else 7))
    assert tone - nothing == pytest.approx(expected, abs=2)


@pytest.fixture(scope="module")
def fan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fan")
    soundfile.write(folder / "day.wav", factory(120, seed=0), RATE, "FLOAT")
    keys = [f"data.root={folder}/day.wav", f"output_dir={folder}/run", "audio.sample_rate=8000"]
    quick = ["trainer.max_epochs=1", "trainer.limit_train_batches=25", "trainer.accelerator=cpu"]
    return audioanom.fit("monitor", *keys, *quick, "trainer.limit_val_batches=1").folder


@pytest.mark.slow
def test_a_change_of_speed_is_heard_but_not_the_drift_of_the_mains(fan):
    detector = audioanom.load(fan)
    heard = [detector.detect(factory(30, 1, speed), RATE) for speed in (1, 0.999, 1.001, 1.005)]
    assert [[event.cause for event in events] for events in heard] == [[], [], [], ["tone"]]


@pytest.mark.slow
@pytest.mark.parametrize(("level", "sign"), [(0, -1), (2.5, 1)])
def test_a_tone_that_fades_or_grows_is_named(fan, level, sign):
    events = audioanom.load(fan).detect(factory(20, 2, levels=(1, level, 1)), RATE)
    assert sum(event.offset_s - event.onset_s for event in events) > 10
    for event in events:
        assert event.cause == "tone"
        assert 2440 < event.low_hz < 2460 < event.high_hz < 2480
        assert sign * event.change_db > 3


def test_lines_below_their_limit_do_not_name_a_step_that_was_heard_as_a_new_sound():
    explainer = audioanom.load(FIXTURES / "format_5/lines").scorer.explainer
    views, louder = len(explainer.causes), (explainer.known[0] + 6) * DB
    peaks, lines = np.exp(explainer.known_peaks[0] * DB), explainer.known_lines[0] * DB
    causes = []
    for ratio in (0.6, 1.2):
        clues = np.concatenate([[5], [0.3] * (views - 1), [ratio], louder, peaks, lines])
        during = np.tile(clues, (40, 1))
        causes.append(explainer.explain(during[:0], during, False).cause)
    assert causes == ["level", "tone"]


@pytest.mark.slow
def test_a_new_speed_can_be_accepted(fan, tmp_path):
    soundfile.write(tmp_path / "faster.wav", factory(30, 3, 1.005), RATE, "FLOAT")
    output = tmp_path / "accepted.safetensors"
    assert main(["accept", str(fan), str(tmp_path / "faster.wav"), "--output", str(output)]) == 0
    detector = audioanom.load(output)
    assert detector.detect(factory(30, 4, 1.005), RATE) == []
    assert detector.detect(factory(30, 4, levels=(1, 3, 1)), RATE)
