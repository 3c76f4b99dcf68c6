"""The public corpora's layouts, and their metrics from scores that the tests choose."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy.stats import hmean
from sklearn.metrics import roc_auc_score

from audioanom import AudioanomWarning
from audioanom.audio.windows import WINDOW_S
from audioanom.config.data import SceneData
from audioanom.data.annotations import Annotation, LabelledFile
from audioanom.data.layouts import list_scenes
from audioanom.inference.events import Event
from audioanom.training.tasks.detection_metrics import Scored, measure_scenes
from audioanom.training.tasks.submission import write_submission

ALARM = Event(0, 0.1, 2, 0)


def listed(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return list_scenes(SceneData(str(root), scene="all"))


def scored_clips(scenes, score_of):
    def scored(labelled):
        score, recording = score_of(labelled.path), SimpleNamespace(labelled=labelled)
        return Scored(
            recording, np.array([score]), None, np.array([-1]), score, [ALARM] * (score > 1)
        )

    return {name: [*map(scored, listing.test)] for name, listing in scenes.items()}


def read_table(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.parametrize("trace", ["renamed audio", "event list"])
def test_dcase_2017_leaves_out_withdrawn_mixtures(tmp_path, trace, capsys):
    for subset in ("devtrain", "devtest", "evaltest"):
        audio, meta = tmp_path / subset / "audio", tmp_path / subset / "meta"
        audio.mkdir(parents=True)
        meta.mkdir()
        recipes = [
            {"mixture_audio_filename": name, "annotation_string": name}
            | {"bg_classname": "city_center", "bg_path": "audio/b1.wav"}
            for name in ("m0.wav", "m1.wav", "m2.wav")
        ]
        (meta / f"mixture_recipes_{subset}_babycry.yaml").write_text(yaml.dump(recipes))
        if subset == "devtest" and trace == "event list":
            (meta / "event_list_devtest_babycry.csv").write_text("m0.wav\nm2.wav\n")
        elif subset == "devtest":
            (audio / "m1.wav_old_dontuse").touch()
    listing = listed(tmp_path, [])["city_center"]
    assert [one.path.name for one in listing.validation] == ["m0.wav", "m2.wav"]
    assert [one.background for one in listing.test] == ["audio/b1.wav"] * 3
    assert "1 mixtures that were withdrawn from devtest" in capsys.readouterr().err


def test_copies_of_a_background_add_no_hours_and_no_certainty(tmp_path):
    def measured(copies):
        scored, events = [], np.where(np.arange(100) >= 90, 0, -1)
        for background in range(6):
            scores = np.random.default_rng(background).standard_normal(100) + (events >= 0)
            for copy in range(copies):
                path, event = tmp_path / f"{background}_{copy}.wav", Annotation(8.4, 9.3, "bang")
                labelled = LabelledFile(path, (event,), background=f"b{background}")
                recording = SimpleNamespace(labelled=labelled)
                scored.append(Scored(recording, scores, None, events, scores.max(), [ALARM]))
        return measure_scenes({"": scored}, "test", seed=0)

    once, often = measured(1), measured(5)
    assert once["test/hours"] == pytest.approx(600 * WINDOW_S / 3600)
    assert once["test/false_events"] == 6
    for key in ("auc_ci_low", "auc_ci_high", "hours", "false_events", "false_events_per_hour"):
        assert often[f"test/{key}"] == pytest.approx(once[f"test/{key}"], abs=1e-6)


def test_one_id_in_two_types_is_two_machines(tmp_path):
    names = [
        f"{kind}/test/{label}_id_00_0000.wav"
        for kind in ("fan", "pump")
        for label in ("normal", "anomaly")
    ]
    scenes = scored_clips(
        listed(tmp_path, names),
        lambda path: float(path.name.startswith("anomaly") == (path.parts[-3] == "fan")),
    )
    results = measure_scenes(scenes, "test", seed=0)
    by_machine = {key: value for key, value in results.items() if "/auc_by_machine" in key}
    assert by_machine == {"test/auc_by_machine/fan/id_00": 1, "test/auc_by_machine/pump/id_00": 0}
    assert "test/official_score" not in results
    assert measure_scenes({"fan": scenes["fan"]}, "test", 0)["test/auc_by_machine/id_00"] == 1


@pytest.mark.parametrize("year", [2021, 2022])
def test_the_official_score_is_the_challenges(year, tmp_path):
    rng, scores, terms = np.random.default_rng(0), {}, []
    is_anomaly, is_target = np.arange(60) % 2 == 1, np.arange(60) >= 30
    for kind, section in [("fan", 0), ("fan", 1), ("valve", 0)]:
        values = rng.standard_normal(60) + is_anomaly + is_target + 5 * section
        for number, value in enumerate(values):
            domain = "target" if is_target[number] else "source"
            label = "anomaly" if is_anomaly[number] else "normal"
            folder = f"{kind}/{domain}_test" if year == 2021 else f"{kind}/test"
            name = f"section_0{section}_{domain}_test_{label}_{number:04d}_vel_6.wav"
            scores[tmp_path / folder / name] = float(value)
        for domain in (~is_target, is_target):
            kept = domain if year == 2021 else domain | is_anomaly
            terms.append(roc_auc_score(is_anomaly[kept], values[kept]))
        for kept in (~is_target, is_target) if year == 2021 else [slice(None)]:
            terms.append(roc_auc_score(is_anomaly[kept], values[kept], max_fpr=0.1))
    results = measure_scenes(scored_clips(listed(tmp_path, scores), scores.get), "test", seed=0)
    assert results["test/official_score"] == pytest.approx(hmean(terms), abs=1e-6)
    assert results["test/auc_target_by_machine/fan/section_00"] == pytest.approx(terms[1], abs=1e-6)


@pytest.mark.parametrize(
    ("train", "test", "table"),
    [
        ("normal_id_05_0", "test/id_05_0000000", "id_05"),
        (
            "section_03_target_train_normal_0",
            "target_test/section_03_target_test_000",
            "section_03_target_test",
        ),
        ("section_00_source_train_normal_0_x", "test/section_00_000", "section_00_test"),
        ("section_00_source_train_normal_0_x", "test/section_00_test_000", "section_00_test"),
    ],
)
def test_unlabelled_clips_are_submitted_and_are_in_no_metric(train, test, table, tmp_path):
    clips = [tmp_path / f"fan/{test}{number}.wav" for number in range(2)]
    with pytest.warns(AudioanomWarning, match="1 files, such as .*supplemental"):
        scenes = listed(
            tmp_path, [f"fan/train/{train}.wav", "fan/supplemental/section_00_noise_0.wav", *clips]
        )
    assert [one.path.stem for one in scenes["fan"].train] == [train]
    scored = scored_clips(scenes, {clips[0]: 0.5, clips[1]: 2.5}.get)
    assert measure_scenes(scored, "test", seed=0) == {}
    write_submission(scored, tmp_path / "run")
    for kind, values in (("anomaly_score", ["0.5", "2.5"]), ("decision_result", "01")):
        rows = read_table(tmp_path / f"run/submission/{kind}_fan_{table}.csv")
        assert rows == [[clip.name, value] for clip, value in zip(clips, values, strict=True)]


def test_mimii_tests_each_machine_on_as_many_normal_clips_as_abnormal(tmp_path):
    counts = {"id_00/normal": 6, "id_00/abnormal": 2, "id_02/normal": 2, "id_02/abnormal": 3}
    names = [f"pump/{folder}/{n:08d}.wav" for folder, count in counts.items() for n in range(count)]
    listing = listed(tmp_path, names)["pump"]
    assert all(one.is_normal for one in listing.train)
    assert [one.machine for one in listing.train] == ["id_00"] * 4 + ["id_02"]
    assert [one.machine for one in listing.test if one.is_normal] == ["id_00", "id_00", "id_02"]
    assert sum(one.anomalous_clip for one in listing.test) == 5


def test_toyadmos_keeps_the_microphones_of_a_take_together(tmp_path):
    takes = [("NormalSound_IND", "normal", number) for number in (1, 2, 3)]
    names = [
        f"ToyCar/case1/{folder}/11000{mic}000{n}_ToyCar_case1_{label}_IND_ch{mic}_000{n}.wav"
        for folder, label, n in [*takes, ("AnomalousSound_IND", "ab01", 1)]
        for mic in (1, 2)
    ]
    with pytest.warns(AudioanomWarning, match="NormalSound_CNT"):
        listing = listed(tmp_path, [*names, "ToyCar/case1/NormalSound_CNT/a.wav"])["ToyCar"]
    assert sorted(one.path.stem[-1] for one in listing.train) == [*"2233"]
    tested = [(one.machine, one.path.stem[-1], one.anomalous_clip) for one in listing.test]
    assert tested == [("case1", "1", True)] * 2 + [("case1", "1", False)] * 2
