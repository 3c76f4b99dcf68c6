"""Against a server of the tests' own, on loopback, that has Zenodo's and OpenSLR's paths."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from audioanom.cli import main
from audioanom.config.data import SceneData
from audioanom.data import catalogue
from audioanom.data.layouts import find_utterances, list_scenes


@pytest.fixture
def host(monkeypatch):
    files, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            if self.path in files:  # after a 404, the client may have hung up
                self.wfile.write(files[self.path])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        mirror = ["--mirror", f"http://127.0.0.1:{server.server_port}"]
        yield SimpleNamespace(files=files, asked=asked, mirror=mirror)
        server.shutdown()


def publish(host, record, archives):
    listed = []
    for name, members in archives.items():
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
            for member, content in members.items():
                zipped.writestr(member, content)
        data = host.files[f"/records/{record}/files/{name}"] = buffer.getvalue()
        listed.append(
            {"key": name, "size": len(data), "checksum": f"md5:{hashlib.md5(data).hexdigest()}"}
        )
    host.files[f"/api/records/{record}"] = json.dumps({"files": listed}).encode()


def test_dcase_2017_survives_an_interruption_and_works_as_data_root(
    host, corpus, tmp_path, fails, capsys
):
    def part(top, subset):
        paths = (path for path in (corpus / subset).rglob("*") if path.is_file())
        return {f"{top}/data/{path.relative_to(corpus)}": path.read_bytes() for path in paths}

    development = {
        f"dev.mixture_data.{n}.zip": part("dev", s) for n, s in ((1, "devtrain"), (2, "devtest"))
    }
    publish(host, 401395, development | {"dev.source_data.1.zip": {"unneeded": b"1"}})
    publish(host, 1160455, {"eval.mixture_data.1.zip": part("eval", "evaltest")})
    command, second = (
        ["download", "dcase2017", str(tmp_path), *host.mirror],
        "/records/401395/files/dev.mixture_data.2.zip",
    )
    whole = host.files.pop(second)
    assert "the same command continues it" in fails(*command)
    host.files[second] = whole[:-9]
    assert "checksum" in fails(*command)
    assert [path.name for path in tmp_path.iterdir()] == [".download"]

    host.files[second] = whole
    assert main(command) == main(command) == 0
    assert "non-commercial" in capsys.readouterr().err
    assert sum("data.1.zip" in path for path in host.asked) == 2  # one from each record, once
    listing = list_scenes(SceneData(str(tmp_path)))["beach"]
    assert [len(part) for part in (listing.train, listing.validation, listing.test)] == [6, 6, 6]
    assert all(one.path.is_file() for one in listing.validation)


def test_dcase_2020_one_machine_at_a_time(host, tmp_path, fails, monkeypatch):
    clips = ("train/normal_id_00_0.wav", "test/anomaly_id_00_0.wav")
    publish(
        host,
        3678171,
        {
            f"dev_data_{kind}.zip": {f"{kind}/{clip}": b"1" for clip in clips}
            for kind in ("fan", "pump")
        },
    )
    command = ["download", "dcase2020", str(tmp_path), *host.mirror]
    assert main([*command, "--only", "pump"]) == 0
    assert list(list_scenes(SceneData(str(tmp_path), scene=None))) == ["pump"]
    assert "dev_data_fan.zip" in fails(*command, "--only", "kettle")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    assert "not enough space" in fails(*command)
    assert not any("fan" in path for path in host.asked)


@pytest.mark.parametrize("escape", [None, "name", "link"])
def test_librispeech_unpacks_inside_its_folder_only(host, tmp_path, monkeypatch, fails, escape):
    for name in catalogue.LIBRISPEECH_MD5:
        subset, speaker = name.removesuffix(".tar.gz"), len(name)
        members = [tarfile.TarInfo(f"LibriSpeech/{subset}/{speaker}/1/{speaker}-1-0000.flac")]
        if escape:
            members.append(tarfile.TarInfo("../../../outside" if escape == "name" else "outside"))
        if escape == "link":
            members[-1].type, members[-1].linkname = tarfile.SYMTYPE, str(tmp_path)
        with tarfile.open(None, "w:gz", buffer := io.BytesIO()) as tarred:
            for member in members:
                tarred.addfile(member)
        host.files[f"/resources/12/{name}"] = buffer.getvalue()
        monkeypatch.setitem(
            catalogue.LIBRISPEECH_MD5, name, hashlib.md5(buffer.getvalue()).hexdigest()
        )
    command = ["download", "librispeech", str(tmp_path / "speech"), *host.mirror]
    if escape:
        assert "outside" in fails(*command)
        assert not list(tmp_path.rglob("outside"))
    else:
        assert main(command) == 0
        assert [one.for_testing for one in find_utterances(tmp_path / "speech")] == [False, True]
