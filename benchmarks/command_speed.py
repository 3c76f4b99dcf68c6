"""The commands and their Python calls, on the generated sound of a machine."""

import time
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter
from timing import audioanom, cpu_seconds, median_seconds, python, row, shown, started

from audioanom import load
from audioanom.audio.reading import read_blocks

RATE, HOUR = 44100, 3600
QUIET = "trainer.enable_progress_bar=false"
LIVE_S, LIVE_BLOCK_S = 20, 0.02


def machine(seconds: int, seed: int, piece_s: int = 2) -> Iterator[np.ndarray]:
    """16-bit pieces of a hum in brown noise."""
    rng, state = np.random.default_rng(seed), [0.0]
    times = np.arange(piece_s * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * 97 * n * times + n) / n for n in range(1, 9))
    for _ in range(seconds // piece_s):
        rumble, state = lfilter(
            [1], [1, -0.9], rng.standard_normal(len(times), np.float32), zi=state
        )
        yield (300 * (rumble + hum)).astype("<i2")


@cache
def recording(seconds: int, seed: int = 1) -> Path:
    with soundfile.SoundFile(path := Path(f"{seconds}-{seed}.wav"), "w", RATE, 1) as file:
        deque(map(file.write, machine(seconds, seed)), 0)
    return path


@cache
def short_files(count: int) -> Path:
    (folder := Path(f"{count}-files")).mkdir()
    for number, piece in enumerate(machine(2 * count, seed=2)):
        soundfile.write(folder / f"{number}.wav", piece, RATE)
    return folder


@cache
def fitted(config: str, hours: int):
    keys = [f"data.root={recording(hours * HOUR, 0)}", f"data.cache_dir={config}-{hours}-cache"]
    return audioanom("fit", "--config", config, *keys, f"output_dir={config}-{hours}", QUIET)


def monitor() -> str:
    fitted("monitor", 1)
    return "monitor-1"


def commands() -> dict[str, list[str]]:
    return {"detect": ["detect", monitor()], "classify": ["classify"]}


def start_up() -> None:
    jobs = {name: [*words, recording(2)] for name, words in commands().items()}
    jobs = {name: lambda words=words: audioanom(*words) for name, words in jobs.items()}
    times = median_seconds(jobs | {"torch": lambda: python("-c", "import torch")}, 5)
    for name in jobs:
        more = f"{times[name] - times['torch']:+.2f} s"
        row(
            f"`{name}`, one 2 s file",
            shown(times[name]),
            "`import torch`",
            shown(times["torch"]),
            more,
        )
    quick = {
        "`--help`": lambda: audioanom("--help"),
        "A mistyped key": lambda: audioanom("fit", "--config", "monitor", "data.rot=x", status=1),
    }
    for name, seconds in median_seconds(quick, 5).items():
        row(name, shown(seconds), "", "", "")


def an_hour() -> None:
    hour, detector, classifier = recording(HOUR), load(monitor()), load()
    calls = {
        "`Detector.detect`": lambda: detector.detect(hour),
        "`Classifier.classify`": lambda: classifier.classify(hour),
    }
    times = median_seconds(calls | {"read": lambda: deque(read_blocks(hour, 16000), 0)}, 3)
    for name in calls:
        speed = f"{HOUR / times[name]:,.0f}× real time"
        row(f"{name}, an hour", shown(times[name]), "Reading it alone", shown(times["read"]), speed)
    clip = next(machine(2, seed=3))
    calls = {
        "`Detector.detect`": lambda: detector.detect(clip, RATE),
        "`Classifier.classify`": lambda: classifier.classify(clip, RATE),
    }
    for name, seconds in median_seconds(calls, 50).items():
        row(f"{name}, a 2 s array", shown(seconds), "", "", f"{2 / seconds:,.0f}× real time")
    for name, words in commands().items():
        plain, reported = (audioanom(*words, hour, *more) for more in ([], ["--report", "r.html"]))
        speed = f"{HOUR / plain.seconds:,.0f}× real time"
        row(f"`{name}`, an hour", str(plain), "With `--report`", str(reported), speed)


def many_files() -> None:
    for name, words in commands().items():
        inputs = {"many": short_files(2000), "one": recording(4000)}
        jobs = {k: lambda a=(*words, path): audioanom(*a) for k, path in inputs.items()}
        many, one = median_seconds(jobs, 1).values()
        result = f"{many / one:.2f}× as long"
        row(f"`{name}`, 2,000 files of 2 s", shown(many), "One file of 4,000 s", shown(one), result)


def live() -> None:
    blocks = np.concatenate([*machine(LIVE_S + 8, seed=4)]).reshape(-1, int(LIVE_BLOCK_S * RATE))
    with started("-m", "audioanom", "listen", monitor(), "--rate", RATE) as (process, _):
        settling, timed = np.split(blocks, [int(8 / LIVE_BLOCK_S)])
        for part in (settling, timed):
            start, used = time.perf_counter(), part is timed and cpu_seconds(process)
            for number, block in enumerate(part):
                time.sleep(max(0, start + number * LIVE_BLOCK_S - time.perf_counter()))
                process.stdin.write(block.tobytes())
        share = (cpu_seconds(process) - used) / LIVE_S
    row("`listen`, live, in blocks of 20 ms", f"{share:.1%} of a core", "", "", "")


def fits() -> None:
    ours, theirs = fitted("monitor", 1), fitted("dcase_ae", 1)
    result = f"{theirs.seconds / ours.seconds:.1f}× as fast"
    row("`fit`, `monitor`, an hour", str(ours), "`dcase_ae`, 100 epochs", str(theirs), result)


def _piped(hours: int):
    minute = np.concatenate([*machine(60, seed=5)]).tobytes()
    with started("-m", "audioanom", "listen", monitor(), "--rate", RATE) as (process, usage):
        for _ in range(60 * hours):
            process.stdin.write(minute)
    return usage


def growth() -> None:
    def compare(work: str, large, against: str, usual) -> None:
        row(work, str(large), against, str(usual), f"{large.seconds / usual.seconds:.1f}× as long")

    compare("`fit`, `monitor`, 10 hours", fitted("monitor", 10), "An hour", fitted("monitor", 1))
    for name, words in commands().items():
        long, usual = (audioanom(*words, recording(hours * HOUR, 0)) for hours in (10, 1))
        compare(f"`{name}`, 10 hours", long, "An hour", usual)
        many, usual = (audioanom(*words, short_files(count)) for count in (20_000, 2000))
        compare(f"`{name}`, 20,000 files", many, "2,000 files", usual)
    compare("`listen`, 24 hours, piped", _piped(24), "An hour", _piped(1))
