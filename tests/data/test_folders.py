import numpy as np
import pytest
import soundfile
from conftest import noise
from hypothesis import given, settings
from hypothesis import strategies as st

from audioanom import AudioanomError, AudioanomWarning
from audioanom.config.data import SceneData
from audioanom.data.annotations import Annotation
from audioanom.data.corpora.folders import list_folder
from audioanom.data.event_lists import read_event_list
from audioanom.data.layouts import list_scenes
from audioanom.data.scenes import load_scene, usable_rate

EVENTS = (Annotation(1.5, 2.25, "bang"), Annotation(63, 64, "café"))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(files, root):
    return [one.path.relative_to(root).as_posix() + "!" * one.anomalous_clip for one in files]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1.5\t2.25\tbang\n\\\t100.0\t900.0\n63.0\t64.0\tcafé\n"),
        ("a.txt", "1,500000\t2,250000\tbang\r\n63,0\t64,0\tcafé\r\n"),
        ("a.wav.csv", "1.5, 2.25, bang\n\n63.0,64.0,café"),
        (
            "a.CSV",
            "\ufeffOnset (s);Offset (s);Label\r\n1,5;2,25;bang\r\n;;\r\n1:03;0:01:04;café\r\n",
        ),
        ("a.csv", "Night 3\n\nstart,end,label\n1.5,2.25,bang\n63,64,café"),
        ("a.csv", 'sep=,\nlabel,end,start\nbang,"2,25","1,5"\ncafé,64,63\n'),
        ("events.csv", "file,onset_s,offset_s,label\nday\\A.WAV,1.5,2.25,bang\na,63,64,café\n"),
        ("labels.tsv", "other.wav\na.wav\t1.5\t2.25\tbang\na.wav\t63\t64\tcafé\n"),
        (
            "a.txt",
            "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
            "1\t1.5\t2.25\tbang\n2\t63\t64\tcafé",
        ),
    ],
)
def test_event_lists_as_people_save_them(name, text, tmp_path):
    touch(tmp_path, "a.wav", "other.wav")
    (tmp_path / name).write_bytes(text.encode())
    assert [one.events for one in list_folder(tmp_path, only_test=True).test] == [EVENTS, ()]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a.wav,1,5,2,25,bang", "line 1: commas seem to split"),
        (b"file,start,end\na.wav,1,5,2", "line 2: commas seem to split"),
        (b"a.wav,1.0,2.0\na.wav,3.0,soon", "line 2: 'soon' is not a time"),
        (b"a.wav,5.0,2.0", "ends at 2.0, before"),
        (b"gone.wav,1.0,2.0", "'gone.wav' matches 0 audio files"),
        (b"1.0,2.0", "names no file"),
        ("a.wav,1.0,2.0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_list_names_its_cause(content, cause, tmp_path):
    touch(tmp_path, "a.wav", "b.wav")
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(AudioanomError, match=f"labels.csv.*{cause}"):
        list_folder(tmp_path)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 10**7), st.integers(0, 10**4)), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.booleans(),
)
def test_any_dialect_reads_back(tmp_path_factory, spans_ms, dialect, newline, has_header):
    (delimiter, point), path = dialect, tmp_path_factory.getbasetemp() / "dialect.csv"
    events = [Annotation(start / 1000, (start + length) / 1000, "x") for start, length in spans_ms]
    rows = [
        [f"{at:.3f}".replace(".", point) for at in (e.onset_s, e.offset_s)] + ["x"] for e in events
    ]
    rows = [["start", "end", "label"]] * has_header + rows
    path.write_bytes(newline.join(map(delimiter.join, rows)).encode())
    assert read_event_list(path) == [("", event) for event in events]


def test_notes_and_clutter_do_no_harm(tmp_path):
    touch(tmp_path, "Día 1/A.WAV", "Día 1/._A.WAV", "b.m4a", "photo.jpg", "sizes.csv")
    (tmp_path / "b.txt").write_text("Recorded at noon, by the door.")
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.warns(AudioanomWarning, match="b.txt is ignored"):
        assert names(list_folder(tmp_path).train, tmp_path) == ["b.m4a", "Día 1/A.WAV"]


@pytest.mark.parametrize(
    ("files", "train", "test"),
    [
        ("train/a normal/b anomaly/c", "train/a", "anomaly/c! normal/b"),
        ("a x/b test/Normal/c test/abnormal/d", "a x/b", "test/Normal/c test/abnormal/d!"),
        (
            "normal/1 normal/2 normal/3 normal/4 normal/5 anomaly/c",
            "normal/1 normal/2 normal/3 normal/4",
            "anomaly/c! normal/5",
        ),
    ],
)
def test_what_trains_and_what_tests(files, train, test, tmp_path):
    touch(tmp_path, *(f"{name}.wav" for name in files.split()))
    listing = list_folder(tmp_path)
    found = [
        " ".join(names(part, tmp_path)).replace(".wav", "")
        for part in (listing.train, listing.test)
    ]
    assert found == [train, test]


def test_test_root_inside_the_root_does_not_train(tmp_path):
    touch(tmp_path, "a.wav", "check/normal/b.wav", "check/anomaly/c.wav")
    (listing,) = list_scenes(
        SceneData(str(tmp_path), scene=None, test_root=str(tmp_path / "check"))
    ).values()
    assert (names(listing.train, tmp_path), len(listing.test)) == (["a.wav"], 2)


def test_a_plain_folder_is_not_taken_for_a_scene(tmp_path):
    touch(tmp_path, "a.wav")
    with pytest.raises(AudioanomError, match=r"not DCASE 2017.*--config monitor"):
        list_scenes(SceneData(str(tmp_path)))


def test_mixed_files_are_split_without_overlap_and_useless_ones_are_named(tmp_path):
    soundfile.write(tmp_path / "long.flac", np.stack([noise(100, 22050)] * 2, axis=1), 22050)
    (tmp_path / "long.txt").write_text("40\t50\ta door")
    soundfile.write(tmp_path / "short.ogg", noise(6, 11025), 11025)
    soundfile.write(tmp_path / "silent.wav", np.zeros(48000), 48000)
    (tmp_path / "broken.wav").write_text("not audio")
    listing = list_folder(tmp_path)
    with pytest.warns(AudioanomWarning) as said:
        scene = load_scene("", listing, SceneData(), usable_rate([listing], 16000))
    for words, warning in zip(
        ("11025 Hz", "broken.wav", "silent.wav is silent"), said, strict=True
    ):
        assert words in str(warning.message)
    train, held_out = (
        {(one.recording.labelled.path.name, at) for one in part for at in one.run}
        for part in (scene.train, scene.held_out)
    )
    assert not train & held_out
    assert len(train | held_out) * 4096 / 44100 == pytest.approx(96, abs=0.4)
    assert 0.15 < len(held_out) / len(train | held_out) < 0.35
