import pytest

from audioanom.files import csv_table


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "table.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), csv_table(path, ["new" * 10_000]):
        raise KeyboardInterrupt
    assert [one.read_text() for one in tmp_path.iterdir()] == ["old"]
    with csv_table(path, ["a", "b"]) as rows:
        rows.writerow([1, "x,y"])
    assert path.read_text() == 'a,b\n1,"x,y"\n'
