import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from conftest import QUICK, TINY, Run, hum, noise, with_whistles
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import audioanom
from audioanom import AudioanomError, AudioanomWarning
from audioanom.cli import main
from audioanom.config.loading import find_config, load_config


@pytest.fixture
def detector(pump):
    return audioanom.load(pump)


def fit(root, folder, *keys, config="monitor"):
    keys = [*QUICK, *TINY["monitor"], f"data.root={root}", f"output_dir={folder}", *keys]
    assert main(["fit", "--config", config, *keys]) == 0
    return Run(folder).metrics


def covered_s(events):
    return sum(event.offset_s - event.onset_s for event in events)


def test_sudden_sounds_are_timed_and_normal_audio_is_left_alone(detector):
    events = detector.detect(with_whistles(hum(120, seed=1), 20, 77.5), 8000)
    times = [(event.onset_s, event.offset_s) for event in events]
    np.testing.assert_allclose(times, [(20, 21), (77.5, 78.5)], atol=0.7)
    assert np.median(detector.score(hum(20, seed=2), 8000).score) == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(
    "fault",
    [
        lambda audio: audio * 10 ** (5 / 20),
        lambda audio: audio + 0.006 * np.sin(1.9 * np.arange(len(audio))),
        np.zeros_like,
    ],
    ids=["louder", "a whine", "stopped"],
)
def test_a_lasting_change_is_one_event_for_as_long_as_it_lasts(detector, fault):
    audio = hum(60, seed=3)
    assert covered_s(detector.detect(fault(audio), 8000)) == pytest.approx(60, abs=0.5)
    (event,) = detector.detect(np.concatenate([audio[:160000], fault(audio[160000:])]), 8000)
    assert 19 < event.onset_s < 24
    assert event.offset_s == 60


@pytest.mark.slow
def test_a_place_that_swells_may_get_louder(tmp_path):
    def surf(seconds, seed):
        waves = np.random.default_rng(seed).normal(0, 0.5, seconds // 3 + 1)  # one each 3 s
        swell = np.interp(np.arange(seconds * 8000) / 24000, range(len(waves)), waves)
        return noise(seconds, seed=seed) * np.exp(swell)

    soundfile.write(tmp_path / "surf.wav", surf(120, 0), 8000)
    fit(tmp_path / "surf.wav", tmp_path / "run")
    assert covered_s(audioanom.load(tmp_path / "run").detect(surf(60, 1) * 1.78, 8000)) < 2


def test_drift_is_absorbed_only_when_asked_and_only_when_slow(detector):
    drifting = hum(600, seed=4) * 10 ** np.linspace(0, 8 / 20, 600 * 8000, dtype="f4")
    assert covered_s(detector.detect(drifting, 8000)) > 200
    detector.follow_drift(60)
    assert covered_s(detector.detect(drifting, 8000)) < 2
    assert covered_s(detector.detect(hum(60, seed=4) * 2.5, 8000)) > 30
    stream, start = detector.stream(8000), drifting[-240000:]
    scores = [stream.push(block).score for block in np.split(start, 40)] + [stream.finish().score]
    np.testing.assert_allclose(np.concatenate(scores), detector.score(start, 8000).score, rtol=1e-4)


def test_audio_with_less_bandwidth_is_named_not_flagged(detector):
    narrow = soxr.resample(hum(10, seed=5), 8000, 4000)
    with pytest.raises(AudioanomError, match="4000 Hz, so it lacks the sound above 2000 Hz"):
        detector.detect(narrow, 4000)
    with pytest.warns(AudioanomWarning, match="lacks the sound"):
        detector.score(narrow, 4000)
    with pytest.raises(AudioanomError, match=r"lacks the sound above about (19|20)\d\d Hz"):
        detector.detect(soxr.resample(narrow, 4000, 48000), 48000)
    muffled = lfilter([0.02], [1, -0.98], hum(10, seed=5))  # a fault, and so an event
    assert covered_s(detector.detect(muffled, 8000)) == 10


def test_a_fit_says_how_much_audio_its_rate_needs(pump, detector):
    metrics = Run(pump).metrics
    assert (metrics["threshold"], metrics["false_alarms_per_hour"]) == (detector.threshold, 1)
    assert metrics["held_out_hours"] == pytest.approx(240 / 3600, rel=0.05)  # each part in turn
    assert metrics["held_out_hours_needed"] == 10
    assert detector.sample_rate == 8000  # the recording's, which is below the config's


def write_clips(folder, names, louder=1.0, pitch=1.0):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        seed = sum((folder.name + name).encode())
        soundfile.write(folder / name, louder * hum(5, seed, round(8000 * pitch)), 8000)


@pytest.mark.slow
def test_dcase_2020_is_ranked_for_each_machine_by_one_model_of_all_types(tmp_path, fails, capsys):
    root = tmp_path / "corpus"
    for kind, level in (("fan", 1), ("pump", 4)):
        names = [f"_id_0{machine}_{n:08d}.wav" for machine in (0, 2) for n in range(3)]
        write_clips(root / kind / "train", ["normal" + name for name in names], level)
        write_clips(root / kind / "test", ["normal" + name for name in names], level)
        write_clips(root / kind / "test", ["anomaly" + name for name in names], 5 - level)
    metrics = fit(root, tmp_path / "run")
    for key in ("auc", "partial_auc", "clip_auc", "auc_by_machine/pump/id_02", "auc_by_scene/pump"):
        assert metrics[f"test/{key}"] == 1
    assert metrics["test/clips"] == 24

    loud = hum(10, seed=1) * 4
    assert covered_s(audioanom.load(tmp_path / "run", scene="fan").detect(loud, 8000)) > 9
    assert covered_s(audioanom.load(tmp_path / "run", scene="pump").detect(loud, 8000)) < 1
    assert "--scene) from: fan, pump" in fails("detect", tmp_path / "run", root)
    assert "'valve'" in fails("detect", tmp_path / "run", root, "--scene", "valve")
    assert main(["evaluate", str(tmp_path / "run"), "data.scene=pump"]) == 0
    assert json.loads(capsys.readouterr().out)["test/clips"] == 12


@pytest.mark.parametrize("network", ["wavenet", "cae", "dcase_ae"])
@pytest.mark.slow
def test_every_network_learns_an_offset_for_each_scene(network, tmp_path):
    for place, pitch in (("hall", 1), ("yard", 0.5)):
        write_clips(tmp_path / "places" / place, ["a.wav", "b.wav", "c.wav", "d.wav"], 1, pitch)
    keys = [*QUICK, *TINY.get(network, []), "trainer.max_epochs=1", "data.scene=all"]
    keys += [f"model.name={network}", f"data.root={tmp_path}/places", f"output_dir={tmp_path}/run"]
    assert main(["fit", "--config", "monitor", *keys]) == 0
    hall, yard = (audioanom.load(tmp_path / "run", scene=name) for name in ("hall", "yard"))
    assert hall.threshold != yard.threshold
    yard.scorer.calibration = hall.scorer.calibration  # leaves only the network's conditioning
    assert not np.array_equal(*(one.score(hum(2, 0), 8000).score for one in (hall, yard)))


def test_evaluate_scores_event_lists_and_clip_folders(pump, tmp_path, capsys, fails):
    timed, clips = tmp_path / "timed", tmp_path / "clips"
    timed.mkdir()
    soundfile.write(timed / "night.wav", with_whistles(hum(60, seed=6), 10, 30), 8000)
    (timed / "night.txt").write_text("10\t11\twhistle\n50\t51\tnothing there\n")
    assert main(["evaluate", str(pump), f"data.root={timed}"]) == 0
    metrics = json.loads(capsys.readouterr().out)
    assert [metrics[f"test/{k}"] for k in ("events", "events_found", "false_events")] == [2, 0.5, 1]
    assert metrics["test/false_events_per_hour"] == pytest.approx(60, rel=0.01)
    assert metrics["test/auc_by_class/whistle"] > 0.95

    write_clips(clips / "normal", ["a.wav", "b.wav"])
    write_clips(clips / "anomaly", ["c.wav"], louder=2)
    model = shutil.copy(pump / "model.safetensors", tmp_path)
    assert main(["evaluate", model, f"data.root={clips}", f"output_dir={tmp_path}/plots"]) == 0
    assert [Run(tmp_path / "plots").metrics[f"test/{k}"] for k in ("auc", "clips")] == [1, 3]
    assert "no labelled test audio" in fails("evaluate", pump)


def test_monitor_needs_recordings(fails):
    assert "give data.root" in fails("fit", "--config", "monitor")


def test_one_set_of_settings_serves_folders_and_scenes():
    folder, scene = (load_config(find_config(name)) for name in ("monitor", "monitor_beach"))
    assert (folder.model, folder.optimizer, folder.trainer) == (
        scene.model,
        scene.optimizer,
        scene.trainer,
    )
    switched = load_config(find_config("monitor_beach"), ["model.name=dcase_ae"])
    assert (switched.data.batch_size, switched.trainer) == (512, {"max_epochs": 100})
    assert (switched.data.scene, switched.scoring.false_alarms_per_hour) == ("beach", 30)


@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(st.integers(600, 80_000), st.lists(st.floats(0, 1), max_size=8))
def test_any_cuts_give_the_same_scores(pump, samples, cuts):
    detector, audio = audioanom.load(pump), with_whistles(hum(10, seed=7), 3)[:samples]
    stream = detector.stream()
    blocks = np.split(audio, sorted(int(cut * samples) for cut in cuts))
    scores = [frames.score for frames in (*map(stream.push, blocks), stream.finish())]
    np.testing.assert_allclose(np.concatenate(scores), detector.score(audio, 8000).score, rtol=1e-4)


@pytest.mark.slow
def test_a_steady_level_is_watched_even_where_the_colour_wanders(tmp_path):
    def fan(seed):
        """Its hiss, which is a small part of its power, differs from day to day."""
        hiss = np.diff(noise(10, seed=seed + 50), prepend=0) * 10 ** np.sin(seed * 2.4) / 10
        return (5 * hum(10, seed) - 4.9 * noise(10, seed=seed) + hiss).astype("f4")

    for seed in range(12):
        soundfile.write(tmp_path / f"{seed}.wav", fan(seed), 8000)
    fit(tmp_path, tmp_path / "run")
    detector = audioanom.load(tmp_path / "run")
    for seed in (20, 21, 22):
        assert [covered_s(detector.detect(fan(seed) * g, 8000)) for g in (1, 1.78)] == [0, 10]
