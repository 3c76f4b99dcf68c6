"""Measures `scan`: python benchmarks/scan.py DATA [--chosen-on] [--ten-hours FOLDER]

Every other background, and the events for development, chose its constants. The other backgrounds
and the events for evaluation confirm them.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from accuracy_cases import RATE, added, read
from scipy.ndimage import maximum_filter1d

from audioanom.audio.reading import audio_files
from audioanom.detectors.scanning.ranking import Ranking
from audioanom.detectors.scanning.recording import scan_recording

PLANTED, FOLDERS, LEVEL_DB = 20, 8, 6
FILE_S, MIN_FILE_S, SHORT_FILE_S, LONG_SOUND_S = 60, 15, 10, 20

Spans = dict[int, tuple[float, float]]  # of the planted sounds, by file
Top = list[tuple[int, float, float]]  # file, onset and offset


def pieces(path: Path, seconds: int) -> list[np.ndarray]:
    audio = read(path)[: 3 * FILE_S * RATE]
    starts = range(0, len(audio) - min(seconds, MIN_FILE_S) * RATE + 1, seconds * RATE)
    return [audio[start:][: seconds * RATE] for start in starts]


def planted(files: list[np.ndarray], sounds: list[np.ndarray], seed: int) -> tuple[list, Spans]:
    rng, files, spans = np.random.default_rng(seed), list(files), {}
    for number, sound in zip(rng.permutation(len(files)), sounds, strict=False):
        at_s = rng.uniform(1, (len(files[number]) - len(sound)) / RATE - 1)
        files[number] = added(files[number], sound, at_s, LEVEL_DB)
        spans[number] = at_s, at_s + len(sound) / RATE
    return files, spans


def by_scan(files: list[np.ndarray], count: int) -> Top:
    ranking = Ranking(count)
    for number, audio in enumerate(files):
        ranking.add(number, scan_recording(audio, number, RATE))
    return [(number, one.onset_s, one.offset_s) for number, one in ranking.finish()]


def by_loudness(files: list[np.ndarray], count: int) -> Top:
    """The half seconds that are loudest against their file's median, at least 2 s apart."""
    peaks = []
    for number, audio in enumerate(files):
        powers = np.square(audio[: len(audio) // 8000 * 8000]).reshape(-1, 8000).mean(axis=1)
        for at in np.flatnonzero(powers == maximum_filter1d(powers, 9)):
            peaks.append((powers[at] / (np.median(powers) + 1e-12), number, at / 2))
    return [(number, at_s, at_s + 0.5) for _, number, at_s in sorted(peaks, reverse=True)[:count]]


def found(top: Top, spans: Spans) -> int:
    return len(
        {n for n, start, end in top if n in spans and start < spans[n][1] and end > spans[n][0]}
    )


def folders(data: Path, chosen_on: bool) -> Iterator[tuple[str, list[np.ndarray], Spans]]:
    half, split = slice(0 if chosen_on else 1, None, 2), "dev" if chosen_on else "eval"
    places = [path for f in ("scenes", "busy/scenes") for path in audio_files(data / f)[half]]
    sources = places + audio_files(data / "noises")[half]
    events = [
        read(p)[: 6 * RATE]
        for f in ("events", "busy/events")
        for p in audio_files(data / f / split)
    ]
    minutes = [piece for path in sources for piece in pieces(path, FILE_S)]
    for seed in range(FOLDERS):
        drawn = np.random.default_rng(seed).permutation(len(events))[:PLANTED]
        yield "Mixed minutes", *planted(minutes, [events[n] for n in drawn], seed)
    for seed, path in enumerate(places):
        drawn = np.random.default_rng(seed).permutation(len(events))[:3]
        clips = pieces(path, SHORT_FILE_S)
        yield "One place, clips of 10 s", *planted(clips, [events[n] for n in drawn], seed)
        repeated = [np.resize(events[drawn[0]], LONG_SOUND_S * RATE)]
        if len(whole := [one for one in pieces(path, 25) if len(one) == 25 * RATE]) >= 4:
            yield "One place, a sound of 20 s in a file of 25 s", *planted(whole, repeated, seed)


def ten_hours(data: Path, folder: Path) -> None:
    """Of 16-bit WAV at 16 kHz, as 60 copies of one file of ten minutes; first one hour of them."""
    folder.mkdir(parents=True, exist_ok=True)
    audio = np.concatenate([read(path) for path in audio_files(data / "scenes")])
    soundfile.write(folder / "0.wav", np.resize(audio, 600 * RATE), RATE)
    for number in range(1, 60):
        shutil.copyfile(folder / "0.wav", folder / f"{number}.wav")
    for count in (6, 60):
        command = [sys.executable, "-m", "audioanom", "scan", *audio_files(folder)[:count]]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            used: resource.struct_rusage = os.wait4(process.pid, 0)[2]
        seconds, peak_mb = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
        print(f"{count / 6:g} h: {seconds:.0f} CPU seconds, {peak_mb:.0f} MB at most", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--chosen-on", action="store_true", help="the sources that set constants")
    parser.add_argument("--ten-hours", type=Path, metavar="FOLDER", help="time it, on 1.2 GB there")
    args = parser.parse_args()
    if args.ten_hours:
        return ten_hours(args.data, args.ten_hours)
    totals: dict[str, np.ndarray] = {}
    for name, files, spans in folders(args.data, args.chosen_on):
        counts = [found(rank(files, 2 * len(spans)), spans) for rank in (by_scan, by_loudness)]
        totals[name] = totals.get(name, 0) + np.array([len(spans), *counts])
    print("| Folder | Planted | `scan` | Loudest moments |")
    for name, (count, *hits) in totals.items():
        print(f"| {name} | {count} | {' | '.join(f'{one / count:.0%}' for one in hits)} |")
    return None


if __name__ == "__main__":
    main()
