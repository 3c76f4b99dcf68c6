"""What a command may write over, and what one file may do to a batch."""

import os
from pathlib import Path

import pytest
import soundfile
import torch
from conftest import noise

from audioanom.cli import main
from audioanom.commands.batch import Batch


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("n.wav", noise(2), 8000)


@pytest.mark.parametrize("option", ["--summary", "--report"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mp4", "video"),
        ("n.txt", "1.0\t2.0\tbang\n"),
        ("n.csv", "file,onset_s,offset_s\n"),
        ("index.html", "<!doctype html><title>Mine</title>"),
    ],
)
def test_an_output_does_not_replace_a_file_of_another_kind(option, name, content, fails):
    Path(name).write_text(content)
    Path("link").symlink_to(name)
    for output in (name, "link"):
        assert "will not overwrite" in fails("classify", "n.wav", option, output)
    assert Path(name).read_text() == content


def test_an_output_replaces_its_own_kind_and_an_empty_file(fails):
    Path("table").touch()
    for _ in range(2):
        assert main(["classify", "n.wav", "--summary", "table", "--report", "page"]) == 0
    assert "n.wav" in Path("table").read_text()
    assert "not a report" in fails("classify", "n.wav", "--report", "table")


def test_what_cannot_succeed_fails_before_the_work(fails):
    Path("dangling").symlink_to("missing/a.csv")
    Path("loop").symlink_to("loop")
    for output in ("dangling", "loop", "/proc/a.csv"):
        assert "cannot write" in fails("classify", "n.wav", "--summary", output)
    os.mkfifo("pipe")
    assert "reads the audio twice" in fails("classify", "pipe", "--report", "a.html")
    assert "unknown device" in fails("classify", "n.wav", "--device", "gpu0")
    assert "not available" in fails("classify", "n.wav", "--device", "cuda:99")


def test_the_suffixes_skipped_in_a_folder_are_named(capsys):
    Path("b.xyz").touch()
    assert main(["classify", ".", "--device", "cpu"]) == 0
    assert "as not audio or video: .xyz" in capsys.readouterr().err


def test_no_error_in_one_file_ends_a_batch():
    batch = Batch([Path("0"), Path("2")], lambda file: 4 // int(file.name), torch.device("cpu"))
    assert list(batch) == [(Path("2"), 2)]
    assert batch.failures[0].startswith("0: unexpected ZeroDivisionError")
