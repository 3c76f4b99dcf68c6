"""A day of audio through a pipe to `listen`, with stalls: memory, events and clock times.

    python benchmarks/soak.py [HOURS]

The audio goes in as fast as it is taken, except after each stall, where it runs in real time so
that an event's time can be compared with the clock. The exit status is 1 if a check fails.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil
import soundfile

RATE, STALLS = 8000, 4
WHISTLE_EVERY_S, WHISTLE_AT_S = 600, 300
PACED_S, PACED_WHISTLE_AT_S, PACED_BLOCK_S = 10, 5, 0.1
MAX_ERROR_S, MAX_GROWTH_MB, MAX_NOTICE_S = 0.5, 10, 15
AUDIOANOM = [sys.executable, "-m", "audioanom"]


def machine(seconds: int, seed: int, whistle_at_s: int | None = None) -> np.ndarray:
    phase = 2 * np.pi * np.arange(RATE) / RATE
    second = sum(0.02 * np.sin(110 * n * phase + n) / n for n in range(1, 6))
    audio = second + 0.01 * np.random.default_rng(seed).standard_normal((seconds, RATE))
    if whistle_at_s is not None:
        audio[whistle_at_s] += 0.02 * np.sin(2500 * phase)
    return (audio.ravel() * 32768).astype("<i2")


def fit(folder: Path) -> None:
    soundfile.write(folder / "normal.flac", machine(600, seed=0), RATE)
    keys = ["data.root=normal.flac", "output_dir=run", "trainer.max_epochs=1"]
    command = [*AUDIOANOM, "fit", "--config", "monitor", *keys]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


class Soak:
    def __init__(self, process: psutil.Popen) -> None:
        self.process, self.lines, self.sent_s = process, [], 0
        self.whistles_s, self.clock_times, self.notices_s, self.memory_mb = [], {}, [], []
        self._stalled = threading.Semaphore(0)
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self) -> None:
        for line in map(json.loads, self.process.stdout):
            self.lines.append(line)
            if line["type"] == "stalled":
                self._stalled.release()

    def _write(self, audio: np.ndarray) -> None:
        self.process.stdin.write(audio.tobytes())
        self.process.stdin.flush()

    def rush(self) -> None:
        self._write(machine(WHISTLE_EVERY_S, self.sent_s + 1, WHISTLE_AT_S))
        self.whistles_s.append(self.sent_s + WHISTLE_AT_S)
        self.sent_s += WHISTLE_EVERY_S
        self.memory_mb.append(self.process.memory_info().rss / 1e6)

    def stall_then_run_in_real_time(self) -> None:
        audio, began = machine(PACED_S, self.sent_s + 1, PACED_WHISTLE_AT_S), time.time()
        self._stalled.acquire(timeout=60)
        self.notices_s.append((resumed := time.time()) - began)
        for number, block in enumerate(audio.reshape(-1, int(PACED_BLOCK_S * RATE)), 1):
            time.sleep(max(0, resumed + number * PACED_BLOCK_S - time.time()))
            self._write(block)
        self.whistles_s.append(self.sent_s + PACED_WHISTLE_AT_S)
        self.clock_times[self.whistles_s[-1]] = resumed + PACED_WHISTLE_AT_S
        self.sent_s += PACED_S


def report(soak: Soak, cpu_s: float) -> bool:
    starts, ends, stalls, resumptions = (
        [line for line in soak.lines if line["type"] == kind]
        for kind in ("start", "end", "stalled", "resumed")
    )
    hits = {
        at_s: [end for end in ends if end["onset_s"] - 1 < at_s < end["offset_s"]]
        for at_s in soak.whistles_s
    }
    once = sum(len(found) == 1 for found in hits.values())
    others = len(ends) - sum(map(len, hits.values()))
    is_paired = [line["onset_s"] for line in starts] == [line["onset_s"] for line in ends]
    # The clock time given to the whistle's own first sample, wherever the onset was put.
    errors_s = [
        abs(datetime.fromisoformat(end["time"]).timestamp() + at_s - end["onset_s"] - true)
        for at_s, true in soak.clock_times.items()
        for end in hits[at_s]
    ]
    error_s, notice_s = max(errors_s, default=np.inf), max(soak.notices_s)
    first_mb, *_, last_mb = (part.max() for part in np.array_split(np.array(soak.memory_mb), 4))
    print(f"{soak.sent_s / 3600:.1f} hours of audio took {cpu_s:.0f} s of CPU time")
    print(f"Whistles announced exactly once: {once} of {len(hits)}; other events: {others}")
    print(f"Every start has its end: {is_paired}")
    print(f"Stalls: {len(stalls)} of {STALLS}, within {notice_s:.1f} s; {len(resumptions)} resumed")
    print(f"Largest error of a clock time after a stall: {error_s:.3f} s")
    print(f"Peak memory: {first_mb:.1f} MB in the first quarter, {last_mb:.1f} MB in the last")
    return (
        (once, is_paired, len(stalls), len(resumptions)) == (len(hits), True, STALLS, STALLS)
        and notice_s < MAX_NOTICE_S
        and error_s < MAX_ERROR_S
        and last_mb - first_mb < MAX_GROWTH_MB
    )


def main(hours: float) -> int:
    with tempfile.TemporaryDirectory() as folder:
        fit(Path(folder))
        command = [*AUDIOANOM, "listen", "run", "--clips", "clips"]
        process = psutil.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        soak = Soak(process)
        for _ in range(STALLS):
            for _ in range(max(1, round(hours * 3600 / WHISTLE_EVERY_S / STALLS))):
                soak.rush()
            soak.stall_then_run_in_real_time()
        cpu_s = sum(process.cpu_times()[:2])
        process.stdin.close()
        soak.reader.join()
        status = process.wait()
    return int(not report(soak, cpu_s) or status != 0)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 24))
