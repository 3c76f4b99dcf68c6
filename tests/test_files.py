import os
import stat

import pytest

from audioanom import AudioanomWarning
from audioanom.files import csv_table, files_below


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "table.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), csv_table(path, ["new" * 10_000]):
        raise KeyboardInterrupt
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]
    with csv_table(path, ["a", "b"]) as rows:
        rows.writerow([1, "x,y"])
    assert path.read_text() == 'a,b\n1,"x,y"\n'


def write(path):
    with csv_table(path, ["new"]):
        pass


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_stays_a_link_and_its_file_keeps_its_mode(link, tmp_path):
    (real := tmp_path / ("x" * 250)).write_text("old")
    real.chmod(0o640)
    link(real, tmp_path / "link")
    write(tmp_path / "link")
    assert (tmp_path / "link").samefile(real)
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new\n", 0o640)


def test_a_pipe_is_written_to_and_is_not_listed(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.wav")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write(pipe)
        assert reader.read() == "new\n"
    assert pipe.is_fifo()
    with pytest.warns(AudioanomWarning, match="skipped .*pipe.wav"):
        assert list(files_below(tmp_path)) == []
