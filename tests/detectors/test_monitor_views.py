"""What each of `monitor`'s views hears, and what a fit does with flawed training audio."""

import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import soundfile
from conftest import hum, noise, with_whistles
from scipy import fft

import audioanom
from audioanom import AudioanomError
from audioanom.inference.events import find_events

pytestmark = pytest.mark.slow
RATE = 8000
QUICK = [
    *("trainer.max_epochs=1", "trainer.limit_train_batches=25", "trainer.limit_val_batches=1"),
    *("trainer.accelerator=cpu", "trainer.enable_progress_bar=false"),
]


def fitted_to(audio, folder, *keys, rate=RATE):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / "day.wav", audio, rate, "FLOAT")
    keys = [f"data.root={folder}/day.wav", f"output_dir={folder}/run", *QUICK, *keys]
    return audioanom.load(audioanom.fit("monitor", *keys).folder)


def spans(detector, audio, rate=RATE):
    return [(event.onset_s, event.offset_s) for event in detector.detect(audio, rate)]


def spans_by(name, detector, audio):
    """With no other view of lasting changes."""
    views = [view for view in detector.scorer.views if view.name == name]
    with mock.patch.object(detector.scorer, "views", views):
        events = find_events(detector.score(audio, RATE), detector.threshold)
    return [(event.onset_s, event.offset_s) for event in events]


def tone(seconds, hertz, rate=RATE):
    return np.sin(2 * np.pi * hertz / rate * np.arange(seconds * rate)).astype("f4")


def valve(times_s, seconds, seed, level=0.2):
    audio, rng = hum(seconds, seed), np.random.default_rng(seed)
    for at_s in times_s:
        span = audio[int((at_s + rng.normal(0, 0.005)) * RATE) :][:200]
        span += level * np.exp(-np.arange(len(span)) / 40) * rng.standard_normal(len(span))
    return audio


@pytest.fixture(scope="module")
def clicking(tmp_path_factory):
    return fitted_to(valve(np.arange(0.5, 90), 90, seed=0), tmp_path_factory.mktemp("valve"))


BEFORE, AFTER = np.arange(0.5, 13), np.arange(13.5, 30)


@pytest.mark.parametrize(
    ("after", "from_s", "by_s"),
    [
        ([], 13, 16),
        (np.arange(12.5, 30, 1.25)[1:], 13, 20),
        (np.arange(12.5, 30, 0.8)[1:], 13, 20),
        (np.delete(AFTER, 5), 18, 20),
        (np.append(AFTER, 18.75), 18, 20),
    ],
    ids=["stopped", "slower", "faster", "one missing", "one doubled"],
)
def test_a_change_of_rhythm_is_heard(clicking, after, from_s, by_s):
    assert from_s < spans(clicking, valve([*BEFORE, *after], 30, seed=1))[0][0] < by_s


def test_steady_clicks_are_normal_in_files_of_any_length(clicking):
    audio = valve(np.arange(0.5, 120), 120, seed=0)[90 * RATE :]
    for start_s, seconds in ((0, 30), (0.3, 2), (4.7, 3.1), (9.45, 5), (11.9, 10)):
        assert spans(clicking, audio[int(start_s * RATE) :][: int(seconds * RATE)]) == []


def test_weaker_clicks_are_heard_by_their_impacts(clicking):
    weak = valve(np.arange(0.5, 10), 10, seed=2, level=0.07)
    ((onset_s, offset_s),) = spans_by("impacts", clicking, weak)
    assert (onset_s < 5, offset_s) == (True, 10)


def test_a_stream_of_clicks_gives_the_files_scores(clicking):
    audio = valve([*BEFORE, *np.delete(AFTER, 12), *np.arange(30.5, 140)], 150, seed=3)
    stream = clicking.stream()
    scores = [
        *(stream.push(block).score for block in np.array_split(audio, 97)),
        stream.finish().score,
    ]
    np.testing.assert_allclose(np.concatenate(scores), clicking.score(audio, RATE).score, rtol=1e-4)


def equalised(audio, gains_db):
    """At the same total level. `gains_db` is a function of the frequency."""
    gains = 10 ** (gains_db(fft.rfftfreq(len(audio), 1 / RATE)) / 20)
    shaped = fft.irfft(fft.rfft(audio) * gains)
    return shaped * audio.std() / shaped.std()


def test_bands_that_move_both_ways_at_the_same_level_are_heard(pump):
    shaped = equalised(hum(10, seed=4), lambda hz: 4 * np.sin(hz / 150))
    assert spans(audioanom.load(pump), shaped) == [(0, 10)]


def test_the_envelope_hears_resonances_and_leaves_a_tilt_to_other_views(pump):
    audio, detector = hum(10, seed=4), audioanom.load(pump)
    tilted = equalised(audio, lambda hz: 8 * np.log1p(hz / 700))
    assert spans(detector, tilted) == [(0, 10)]
    slight, strong = (equalised(audio, lambda hz, db=db: db * np.sin(hz / 150)) for db in (2, 6))
    heard = [spans_by("envelope", detector, one) for one in (tilted, slight, strong)]
    assert heard == [[], [], [(0, 10)]]


def test_a_whine_is_timed_and_a_decibel_of_gain_is_normal(pump):
    audio, detector = hum(40, seed=5), audioanom.load(pump)
    assert spans(detector, audio * 10 ** (1 / 20)) == []
    audio[10 * RATE : 25 * RATE] += 0.01 * tone(15, 1700)
    np.testing.assert_allclose(spans(detector, audio), [(10, 25)], atol=2.5)


def test_suspicious_audio_is_set_aside_with_its_times_unless_it_is_named(tmp_path, capsys):
    audio = hum(300, seed=6)
    audio[50 * RATE : 51 * RATE] = 0
    for at_s, hertz in ((120, 2900), (200, 1700)):  # each fills 3% of it
        audio[at_s * RATE :][: 9 * RATE] += 0.01 * tone(9, hertz)
    detector = fitted_to(audio, tmp_path, "data.keep=day.wav@115-135")
    said = capsys.readouterr().err
    listed = sorted(
        (float(a), float(b)) for a, b in re.findall(r"day\.wav@([\d.]+)-([\d.]+)", said)
    )
    np.testing.assert_allclose(listed, [(50, 51), (200, 209)], atol=4)
    assert "5.0 minutes of normal audio in 1 file" in said
    assert "It watches 5 steady tones, from 110 to 550 Hz" in said
    assert -30 < int(re.search(r"finds half of .* at ([-+]\d+) dB", said)[1]) < 0
    for hertz, heard in ((2900, []), (1700, [(0, 20)])):
        assert spans(detector, hum(20, seed=6) + 0.01 * tone(20, hertz)) == heard
    assert len(spans(detector, with_whistles(hum(20, seed=6), 10))) == 1


def test_a_sound_that_lasts_is_set_aside_among_louder_clicks(pump, tmp_path):
    times_s = np.random.default_rng(0).uniform(0, 59, 40)
    audio = with_whistles(valve(times_s, 60, seed=11), 30)
    normal = SimpleNamespace(
        blocks=lambda: [audio], seconds=60, confirmed_spans=[], scratch_folder=tmp_path
    )
    scorer = audioanom.load(pump).scorer
    scorer.prepare([normal], [])
    listed = [(one.start_s, one.end_s) for one in scorer.set_aside]
    np.testing.assert_allclose(listed, [(30, 31)], atol=1)


def test_frequent_dropouts_are_listed_and_not_learned_unless_they_are_named(pump, tmp_path):
    def prepared(audio, *confirmed_spans):
        scorer = audioanom.load(pump).scorer
        normal = SimpleNamespace(blocks=lambda: np.split(audio, 3), seconds=60)
        vars(normal).update(confirmed_spans=confirmed_spans, scratch_folder=tmp_path)
        scorer.prepare([normal], [])
        listed = [(one.start_s, one.end_s) for one in scorer.set_aside]
        return listed, float(scorer.new_sounds.tensors["spread"].mean())

    clean, times_s = noise(60, seed=12), np.arange(1, 60, 4)
    flawed = clean.copy()
    for at_s in times_s:
        flawed[at_s * RATE :][: RATE // 10] = 0
    (none, usual), (listed, spread) = prepared(clean), prepared(flawed)
    assert none == []
    np.testing.assert_allclose(listed, [(at_s, at_s + 0.1) for at_s in times_s], atol=0.01)
    assert spread == pytest.approx(usual, rel=0.01)
    listed, spread = prepared(flawed, (0, 60))
    assert listed == []
    assert spread > 1.1 * usual


def test_a_machine_may_start_and_stop_as_it_did_in_training(tmp_path):
    def cycling(seconds, seed):
        is_on = np.arange(seconds * RATE) % (30 * RATE) < 20 * RATE
        return hum(seconds, seed) * is_on + 0.03 * noise(seconds, seed=seed + 50)

    detector = fitted_to(cycling(180, seed=7), tmp_path)
    heard = spans(detector, with_whistles(cycling(250, seed=7)[180 * RATE :], 10))
    np.testing.assert_allclose(heard, [(10, 11)], atol=0.7)


def test_a_channel_and_a_band_can_be_chosen_even_above_the_default_rate(tmp_path, capsys):
    def stereo(seconds, seed, added=0):
        hiss = noise(seconds, 48000, seed)
        return np.stack([20 * noise(seconds, 48000, seed + 50), hiss + added], axis=1)

    keys = "scoring.band_hz=[9000,14000]", "data.channel=2"
    detector = fitted_to(stereo(40, 0), tmp_path, *keys, rate=48000)
    assert "works at 32000 Hz, and hears 9000 to 14000 Hz" in capsys.readouterr().err
    for hertz, heard in ((3000, []), (12000, [(0, 10)])):
        assert spans(detector, stereo(10, 1, 0.02 * tone(10, hertz, 48000)), 48000) == heard
    assert detector.detect(stereo(10, 1), 48000, channel=1)


def test_gain_can_be_ignored_and_a_fit_says_which_band_it_leaves_out(tmp_path, capsys):
    rate = 96000
    detector = fitted_to(noise(40, rate), tmp_path, "scoring.ignore_gain=true", rate=rate)
    assert "leaves out the recordings' 7200 to 48000 Hz" in capsys.readouterr().err
    audio = noise(20, rate, seed=1)
    assert spans(detector, audio * 0.2, rate) == spans(detector, audio * 5, rate) == []
    assert spans(detector, 5 * (audio + 0.005 * tone(20, 1700, rate)), rate) == [(0, 20)]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (["scoring.band_hz=[900,100]"], r"^scoring.band_hz must be \[low,high\]"),
        (["scoring.band_hz=[5000,7000]"], "hears only up to"),
        (["model.name=dcase_ae", "scoring.ignore_gain=true"], "^dcase_ae cannot use"),
        (["data.keep=[day.wav,night.wav]"], r"'night\.wav' names no training audio"),
    ],
)
@pytest.mark.filterwarnings("ignore:the model works at")
def test_keys_that_cannot_work_are_refused(keys, cause, tmp_path):
    with pytest.raises(AudioanomError, match=cause):
        fitted_to(hum(10, seed=0), tmp_path, *keys)


def test_clicks_that_come_in_rare_bursts_are_heard_by_their_strikes(tmp_path):
    def bursts(seconds, seed, level):
        times_s = [at + late for at in range(1, seconds - 2, 7) for late in (0, 0.3, 0.7)]
        return valve(times_s, seconds, seed, level)

    detector = fitted_to(bursts(120, 9, level=0.3), tmp_path)
    assert spans(detector, bursts(30, 10, level=0.3)) == []
    assert spans(detector, bursts(30, 10, level=0.1))
    assert spans_by("strikes", detector, bursts(30, 10, level=0.1))
