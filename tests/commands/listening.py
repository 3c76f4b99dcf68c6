"""Running `listen` as a user does, and waiting for what it says."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from conftest import hum, with_whistles

RATE = 8000
PATIENCE_S = 120  # only a failing test waits this long
LAUNCHER = """
import sys
from audioanom.cli import main
from audioanom.live import folder, network, watchdog
watchdog.STALL_S, network.MAX_RETRY_S = float(sys.argv[1]), 0.5
folder.POLL_S = folder.MAX_POLL_S = folder.SETTLE_S = 0.05
try:
    sys.exit(main(sys.argv[2:]))
finally:
    for name in {"lightning", "mlflow", "matplotlib", "scipy"} & sys.modules.keys():
        print("imported", name, file=sys.stderr)
"""


def pcm(seconds, *whistles_s, seed=7):
    return (with_whistles(hum(seconds, seed), *whistles_s) * 32768).astype("<i2")


def until(condition):
    """Its first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Listening:
    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def lines(self):
        return list(map(json.loads, self._out.read_text().split("\n")[:-1]))

    @property
    def types(self):
        return [line["type"] for line in self.lines]

    @property
    def messages(self):
        return self._err.read_text()

    def feed(self, audio):
        self.process.stdin.write(audio.tobytes())
        self.process.stdin.flush()

    def until(self, condition):
        def is_met():
            assert self.process.poll() is None, self.messages
            return condition()

        return until(is_met)

    def said(self, kind, count=1):
        self.until(lambda: self.types.count(kind) >= count)
        return [line for line in self.lines if line["type"] == kind][count - 1]

    def terminate(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 143, self.messages


@contextmanager
def listening(folder, *arguments, stall_s=1e6):
    out, err = folder / "out.jsonl", folder / "err.txt"
    command = [sys.executable, "-c", LAUNCHER, stall_s, "listen", *arguments]
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        running(*command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr) as process,
    ):
        yield Listening(process, out, err)
