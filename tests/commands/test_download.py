"""Against a server of the tests' own, on loopback, that has Zenodo's and OpenSLR's paths."""

import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
import zipfile
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import py7zr
import pytest

from audioanom.cli import main
from audioanom.config.data import SceneData
from audioanom.data import catalogue, transfer
from audioanom.data.layouts import find_utterances, list_scenes

PIECE = 2 * transfer.CHUNK_BYTES


@pytest.fixture
def host(monkeypatch):
    files, asked, headers = {}, [], []
    # By path, how each of the next requests fails: "busy", "break" or "no ranges".
    mishaps = defaultdict(list)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            headers.append(self.headers)
            mishap = mishaps[self.path].pop(0) if mishaps[self.path] else None
            wanted = "" if mishap == "no ranges" else self.headers.get("Range", "")
            start = int(wanted.strip("bytes=-") or 0)
            body = b"" if mishap == "busy" else files.get(self.path, b"")[start:]
            refusal = 503 if mishap == "busy" else 416 if self.path in files else 404
            self.send_response((206 if start else 200) if body else refusal)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            if body:  # after a refusal, the client may have hung up
                self.wfile.write(body[:PIECE] if mishap == "break" else body)

    monkeypatch.setattr(transfer, "BACKOFF_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        mirror = ["--mirror", f"http://127.0.0.1:{server.server_port}"]
        yield SimpleNamespace(
            files=files, asked=asked, headers=headers, mishaps=mishaps, mirror=mirror
        )
        server.shutdown()


def publish(host, record, archives):
    files = {}
    for name, members in archives.items():
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
            for member, content in members.items():
                zipped.writestr(member, content)
        files[name] = buffer.getvalue()
    publish_files(host, record, files)


def publish_files(host, record, files):
    listed = []
    for name, data in files.items():
        host.files[f"/records/{record}/files/{name}"] = data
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


@pytest.fixture
def fan(host, tmp_path):
    """An archive of over eight pieces, and the command that fetches it."""
    clip, content = "fan/train/section_00_source_train_normal_0000_x.wav", os.urandom(8 * PIECE)
    publish(host, 7882613, {"dev_fan.zip": {clip: content}})
    return SimpleNamespace(
        path="/records/7882613/files/dev_fan.zip",
        command=["download", "dcase2023", str(tmp_path), *host.mirror],
        is_whole=lambda: (tmp_path / clip).read_bytes() == content,
    )


def test_a_broken_transfer_goes_on_from_where_it_broke(host, fan):
    host.mishaps["/api/records/7882613"] = ["busy"]
    host.mishaps[fan.path] = ["busy", *["break"] * 7]
    assert main(fan.command) == 0
    assert fan.is_whole()
    ranges = [one["Range"] for one in host.headers if "Range" in one]
    assert ranges == [f"bytes={count * PIECE}-" for count in range(1, 8)]
    assert all(one["User-Agent"].startswith("audioanom/") for one in host.headers)


@pytest.mark.parametrize("then", [None, "no ranges"])
def test_a_later_command_keeps_what_had_arrived(host, fan, fails, then):
    host.mishaps[fan.path] = ["break", *["busy"] * (transfer.RETRIES + 1), then]
    assert "the same command continues it" in fails(*fan.command)
    assert main(fan.command) == 0
    assert host.headers[-1]["Range"] == f"bytes={PIECE}-"
    assert fan.is_whole()


def test_an_archive_that_had_all_arrived_is_only_unpacked(host, fan, tmp_path):
    (tmp_path / ".download").mkdir()
    (tmp_path / ".download/dev_fan.zip").write_bytes(host.files[fan.path])
    assert main(fan.command) == 0
    assert host.asked.count(fan.path) == 1
    assert fan.is_whole()


def test_one_years_corpus_does_not_pass_for_anothers(host, fan, tmp_path, fails):
    assert main(fan.command) == 0
    publish(host, 6355122, {"dev_fan.zip": {"fan/train/other.wav": b"1"}})
    assert "holds dcase2023" in fails("download", "dcase2022", tmp_path, *host.mirror)
    train, test = (
        "saw/train/section_00_source_train_normal_0000.wav",
        "saw/test/section_00_0000.wav",
    )
    publish(host, 7830345, {"eval_data_saw_train.zip": {train: b"1"}})
    publish(host, 7860847, {"eval_data_saw_test.zip": {test: b"1"}})
    assert main(["download", "dcase2023_eval", str(tmp_path), *host.mirror]) == 0
    assert list(list_scenes(SceneData(str(tmp_path), scene=None))) == ["fan", "saw"]


def test_mimiis_noise_levels_stay_apart(host, tmp_path):
    clips = {f"fan/id_00/{name}.wav": b"1" for name in ("normal/0", "normal/1", "abnormal/0")}
    publish(host, 3384388, {"6_dB_fan.zip": clips, "-6_dB_fan.zip": clips})
    for only, scenes in (("6_dB_fan", ["fan"]), ("fan", ["-6_dB/fan", "6_dB/fan"])):
        assert main(["download", "mimii", str(tmp_path), "--only", only, *host.mirror]) == 0
        assert list(list_scenes(SceneData(str(tmp_path), scene=None))) == scenes
    assert host.asked.count("/records/3384388/files/6_dB_fan.zip") == 1


def test_toyadmos_is_joined_from_its_volumes_even_over_two_commands(host, tmp_path, fails):
    clips = {
        f"ToyCar/case1/{kind}Sound_IND/11{n}_ToyCar_case1_{kind}_IND_ch1_{n}.wav": os.urandom(999)
        for kind, n in (("Normal", 1), ("Normal", 2), ("Anomalous", 3))
    }
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w") as zipped:
        for name, content in clips.items():
            zipped.writestr(content, name)
    volumes = {f"ToyCar.7z.00{n + 1}": buffer.getvalue()[1200 * n :][:1200] for n in (2, 0, 1)}
    publish_files(host, 3351307, volumes | {"LICENSE.pdf": b"1", "ToyTrain.7z.001": b"damaged"})
    command, last = ["download", "toyadmos", str(tmp_path), *host.mirror], "ToyCar.7z.003"
    host.mishaps[f"/records/3351307/files/{last}"] = ["busy"] * (transfer.RETRIES + 1)
    assert "the same command continues it" in fails(*command, "--only", "ToyCar")
    assert main([*command, "--only", "ToyCar"]) == 0
    assert {name: (tmp_path / name).read_bytes() for name in clips} == clips
    assert list(list_scenes(SceneData(str(tmp_path), scene=None))) == ["ToyCar"]
    assert not list(tmp_path.rglob("*.7z.0*"))
    assert "cannot unpack ToyTrain.7z" in fails(*command)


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
