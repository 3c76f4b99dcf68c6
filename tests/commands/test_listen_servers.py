"""`listen` with real servers on loopback. A test is skipped if its server is not installed."""

import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import psutil
import pytest
import requests
import soundfile
from conftest import ROOT, free_port
from listening import RATE, listening, pcm, running, until

from audioanom.cli import main
from audioanom.errors import AudioanomWarning
from audioanom.live import network, webhook

pytestmark = pytest.mark.slow


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@contextmanager
def server(port, *command, **options):
    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(*command, **options) as process:
        until(is_up)
        assert listening_addresses(process) == {("127.0.0.1", port)}
        yield process


def listening_addresses(process):
    return {one.laddr for one in psutil.Process(process.pid).net_connections() if not one.raddr}


@contextmanager
def web_server(answer):
    """`answer(request)` handles every request."""
    methods = {"do_GET": answer, "do_POST": answer, "log_message": lambda *_: None}
    handler = type("Handler", (BaseHTTPRequestHandler,), methods)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://me:hunter2@127.0.0.1:{web.server_port}/hunter2?token=hunter2"
        finally:
            web.shutdown()


def reply(request, status, body=b"", **headers):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    request.wfile.write(body)


def posted(request):
    return json.loads(request.rfile.read(int(request.headers["Content-Length"])))


@contextmanager
def camera(folder, port):
    """An RTSP server, and a microphone that whistles every 10 s, at ten times its true speed."""
    rights = [{"action": "publish"}, {"action": "read"}]
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof"), False) | {
        "playback": False,
        "rtspTransports": ["tcp"],
        "rtspAddress": f"127.0.0.1:{port}",
        "authInternalUsers": [{"user": "me", "pass": "hunter2", "permissions": rights}],
        "paths": {"pump": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(config))

    def publish():
        url, options = f"rtsp://me:hunter2@127.0.0.1:{port}/pump", {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(url, "w", "rtsp", options) as output:
            stream = output.add_stream("pcm_s16be", RATE, layout="mono")
            for number, block in enumerate([*pcm(10, 5).reshape(-1, 1, 400)] * 200):
                frame = av.AudioFrame.from_ndarray(block, "s16", "mono")
                frame.rate, frame.pts = RATE, number * 400
                output.mux(stream.encode(frame))
                time.sleep(0.005)

    with server(port, "mediamtx", "mediamtx.yml", cwd=folder):
        (publisher := threading.Thread(target=publish, daemon=True)).start()
        yield
    publisher.join()


@needs("mediamtx")
def test_an_rtsp_server_is_killed_and_restarted(pump, tmp_path, fails):
    url = f"rtsp://me:hunter2@127.0.0.1:{(port := free_port())}/pump?token=hunter2"
    with listening(tmp_path, pump, url, stall_s=1) as listener:
        for _ in range(2):
            listener.until(lambda: listener.types[-1:] == ["stalled"])
            before = len(listener.lines)
            with camera(tmp_path, port):
                listener.until(lambda at=before: "end" in listener.types[at:])
            assert listener.types[before] == "resumed"
        listener.terminate()
    assert listener.types.count("start") == listener.types.count("end") >= 2
    assert "Connection refused; trying again" in listener.messages
    assert "hunter2" not in listener.messages + str(listener.lines)
    assert "imported" not in listener.messages
    with camera(tmp_path, port):
        message = fails("listen", pump, url.replace("me:", "you:"))
    assert ("401" in message, "hunter2" in message) == (True, False)


def test_http_reconnects_with_back_off_and_ends_with_a_file(pump, tmp_path, monkeypatch, capfd):
    soundfile.write(tmp_path / "pump.wav", pcm(12, 6), RATE)
    audio, waits_s = (tmp_path / "pump.wav").read_bytes(), []
    answers = [[503], [404], [200, b"no audio"], [200, audio]]

    def answer(request):
        if answers:
            reply(request, *answers.pop(0))
        else:
            reply(request, 200, audio, Content_Length=len(audio))

    monkeypatch.setattr(network, "time", type("Clock", (), {"sleep": waits_s.append}))
    monkeypatch.setattr(network, "MAX_RETRY_S", 1.5)
    with web_server(answer) as url:
        assert main(["listen", str(pump), url]) == 0
    out, err = capfd.readouterr()
    ends = [line for line in map(json.loads, out.splitlines()) if line["type"] == "end"]
    assert [line["onset_s"] for line in ends] == pytest.approx([6, 18], abs=0.5)
    assert waits_s == [0.5, 1, 1.5, 0.5]
    assert "hunter2" not in out + err


def test_a_webhook_gets_bounded_retries_in_order(monkeypatch, capfd):
    for name, value in {"BACKOFF_S": 0, "CLOSING_S": 60, "TIMEOUT_S": 60}.items():
        monkeypatch.setattr(webhook, name, value)
    statuses, got = {"a": [503, 500, 204], "b": [500] * 9, "c": [302], "d": [200]}, []

    def answer(request):
        got.append(kind := posted(request)["type"])
        reply(request, statuses[kind].pop(0), Location="/elsewhere")

    def send_all():
        for kind in statuses:
            hook.send({"type": kind})
        hook.close()

    with web_server(answer) as url:
        hook = webhook.Webhook(url)
        with pytest.warns(AudioanomWarning, match="it answered (500|302)") as caught:
            send_all()
    assert ("".join(got), hook.lost) == ("aaabbbbbcd", 2)
    assert "hunter2" not in str([one.message for one in caught]) + capfd.readouterr().err


def test_a_webhook_that_hangs_is_given_up_on(monkeypatch):
    for name, value in {"BACKOFF_S": 0, "CLOSING_S": 60, "TIMEOUT_S": 0.05}.items():
        monkeypatch.setattr(webhook, name, value)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        hook = webhook.Webhook(f"http://127.0.0.1:{deaf.getsockname()[1]}/hunter2")
        with pytest.warns(AudioanomWarning, match=r"start to http://127\.0\.0\.1:\d+: \w+$"):
            hook.send({"type": "start"}) or hook.close()


@needs("prometheus")
def test_prometheus_scrapes_and_alerts_while_a_webhook_hangs(pump, tmp_path):
    port, own_port, got, released = free_port(), free_port(), [], threading.Event()
    job = {"job_name": "audioanom", "static_configs": [{"targets": [f"127.0.0.1:{own_port}"]}]}
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(ROOT / "deploy/alerts.yml")],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))

    def answer(request):
        got.append(posted(request))
        released.wait()
        reply(request, 204)

    def value(query):
        found = requests.get(f"http://127.0.0.1:{port}/api/v1/query", {"query": query}, timeout=60)
        return found.ok and [float(one["value"][1]) for one in found.json()["data"]["result"]]

    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    options = ["--metrics-port", own_port, "--threshold", 2, "--webhook"]
    with (
        web_server(answer) as url,
        server(port, *command, cwd=tmp_path),
        listening(tmp_path, pump, *options, url, stall_s=1) as listener,
    ):
        listener.until(lambda: value("audioanom_threshold") == [2])
        assert listening_addresses(listener.process) == {("127.0.0.1", own_port)}
        before = time.time()
        listener.feed(pcm(20, 5, 12))
        cause = listener.said("end", 2)["cause"]
        listener.until(lambda: value("sum(audioanom_events_total)") == [2])
        listener.until(lambda: value(f'ALERTS{{alertstate="firing",cause="{cause}"}}'))
        listener.until(lambda: value('ALERTS{alertname="AudioStalled"}'))
        assert 0 < value("audioanom_score")[0] < 2
        assert before < value("audioanom_last_audio_timestamp_seconds")[0] < time.time()
        released.set()
        listener.until(lambda: got[-1:] == listener.lines[-1:])
        listener.terminate()
        until(lambda: value('ALERTS{alertname="ListenerDown"}'))
    assert all(line in got for line in listener.lines if line["type"] in ("start", "end"))


@needs("mosquitto")
def test_a_pipe_to_mosquitto_pub_delivers_each_line(pump, tmp_path):
    (tmp_path / "pump.raw").write_bytes(pcm(12, 6).tobytes())
    config = f"listener {(port := free_port())} 127.0.0.1\nallow_anonymous true\n"
    (tmp_path / "mosquitto.conf").write_text(config)
    topic = ["-h", "127.0.0.1", "-p", str(port), "-t", "plant/pump3", "-q", "1"]
    subscribe = ["mosquitto_sub", *topic, "-c", "-i", "test"]  # the broker keeps its messages
    with (
        server(port, "mosquitto", "-c", tmp_path / "mosquitto.conf"),
        (tmp_path / "pump.raw").open("rb") as audio,
    ):
        subprocess.run([*subscribe, "-E"], check=True, timeout=120)
        command = [sys.executable, "-m", "audioanom", "listen", pump]
        with running(*command, stdin=audio, stdout=subprocess.PIPE) as listener:
            publish = ["mosquitto_pub", *topic, "-l"]
            subprocess.run(publish, stdin=listener.stdout, check=True, timeout=120)
        messages = subprocess.check_output([*subscribe, "-C", "2"], timeout=120).splitlines()
    assert [json.loads(message)["type"] for message in messages] == ["start", "end"]
