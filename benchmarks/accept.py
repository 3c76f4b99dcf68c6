"""Measures `accept`: python benchmarks/accept.py DATA RUNS [--chosen-on]

RUNS/short-PLACE/run is a `monitor` model of the first part of that place's recording, as
`accuracy.py` leaves it. One that is missing is fitted. Sounds are mixed into the rest.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from accuracy_cases import RATE, added, alarms, first_part, is_found, read

import audioanom
from audioanom.audio.reading import audio_files
from audioanom.detectors.monitor.accepting.acceptor import Acceptor
from audioanom.inference.detector import Detector

CHOSEN_ON = ("noises/dryer.ogg", "scenes/beach.ogg")
CONFIRMED_ON = ("scenes/rain.ogg", "scenes/wind.ogg")
VEHICLES = {True: "train", False: "airplane"}  # by whether settings were chosen on it
LEVEL_DB, CLIP_S, OTHER_CLIPS, FAULTS = 6, 12, 8, 18

Sound = Callable[[int], np.ndarray]  # the example of a given number


def talk(data: Path, chosen_on: bool) -> Sound:
    """8 s of one talker."""
    talkers = sorted((data / "speech" / ("train" if chosen_on else "test")).iterdir())

    def example(number: int) -> np.ndarray:
        return np.resize(np.concatenate([*map(read, audio_files(talkers[number]))]), 8 * RATE)

    return example


def vehicle(data: Path, chosen_on: bool) -> Sound:
    """A pass of 8 s. The accepted ones come from the first half of the recording."""
    halves = np.array_split(read(data / f"noises/{VEHICLES[chosen_on]}.ogg"), 2)

    def example(number: int) -> np.ndarray:
        half = halves[number >= 10]
        start = np.random.default_rng(number).integers(len(half) - 8 * RATE)
        return half[start:][: 8 * RATE] * np.hanning(8 * RATE).astype(np.float32)

    return example


def faults(data: Path, chosen_on: bool) -> Iterator[tuple[np.ndarray, float]]:
    """Each with its level: recorded events, then whines that last."""
    files = audio_files(data / "events" / ("dev" if chosen_on else "eval"))
    for index in np.linspace(0, len(files) - 1, FAULTS).astype(int):
        yield read(files[index])[: 4 * RATE], LEVEL_DB
    for hz in np.geomspace(400, 6000, 6) * (1 if chosen_on else 1.1):
        yield np.sin(2 * np.pi * hz / RATE * np.arange(7 * RATE)).astype(np.float32), -6


def fitted(place: Path, runs: Path) -> Detector:
    if not (run := runs / f"short-{place.stem}/run").exists():
        run.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(run.parent / "normal.wav", first_part(place), RATE, "FLOAT")
        audioanom.fit("monitor", f"data.root={run.parent}/normal.wav", f"output_dir={run}")
    detector = audioanom.load(run)
    assert isinstance(detector, Detector)
    return detector


def measure(data: Path, runs: Path, place: Path, kind: str, chosen_on: bool) -> dict[str, Counter]:
    rest, rng = read(place)[len(first_part(place)) :], np.random.default_rng(0)
    sound = {"talk": talk, "vehicle": vehicle}[kind](data, chosen_on)

    def background() -> np.ndarray:
        return rest[rng.integers(len(rest) - CLIP_S * RATE) :][: CLIP_S * RATE]

    def with_sound(clip: np.ndarray, number: int) -> np.ndarray:
        return added(clip, sound(number), 3, LEVEL_DB + rng.uniform(-3, 3))

    accepted = [with_sound(background(), number) for number in range(10 if kind == "talk" else 2)]
    others = [with_sound(background(), 10 + number) for number in range(OTHER_CLIPS)]
    faulty = []
    for number, (fault, level_db) in enumerate(faults(data, chosen_on)):
        clip = background()
        alone, passing = added(clip, fault, 5, level_db), with_sound(clip, 20 + number)
        faulty.append((alone, passing, passing + alone - clip, 5 + len(fault) / RATE))

    def counts(detector: Detector) -> Counter:
        found = Counter({"faults": len(faulty)})
        for name, clips in (("accepted_s", accepted), ("others_s", others)):
            found[name] = sum(end - start for c in clips for start, end in alarms(detector, c))
        for alone, passing, both, end_s in faulty:
            found["alone"] += is_found(detector, alone, 5, end_s)
            found["during"] += is_found(detector, both, 5, end_s)
            found["no_fault"] += is_found(detector, passing, 5, end_s)
        return found

    detector = fitted(place, runs)
    results, threshold = {"before": counts(detector)}, detector.event_finder().threshold
    scores = [detector.score(clip, RATE) for clip in accepted]
    detector.threshold = max(threshold, 1.001 * max(frames.score.max() for frames in scores))
    results["higher threshold"] = counts(detector)
    detector.threshold, acceptor = threshold, Acceptor(detector)
    for clip in accepted:
        acceptor.add(acceptor.examples(clip, [(0, CLIP_S)], RATE)[0])
    acceptor.finish()
    return results | {"accept": counts(detector)}


def row(name: str, found: Counter) -> str:
    seconds = [f"{found[key]:.0f} s" for key in ("accepted_s", "others_s")]
    shares = [f"{found[key] / found['faults']:.0%}" for key in ("alone", "during", "no_fault")]
    return f"| {' | '.join([name, *seconds, *shares])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--chosen-on", action="store_true", help="the sources that set constants")
    args = parser.parse_args()
    print("| Model | Accepted audio | Other examples | Faults alone | During it | With no fault |")
    for kind in ("talk", "vehicle"):
        totals: dict[str, Counter] = {}
        for place in CHOSEN_ON if args.chosen_on else CONFIRMED_ON:
            results = measure(args.data, args.runs, args.data / place, kind, args.chosen_on)
            for name, found in results.items():
                totals.setdefault(name, Counter()).update(found)
        for name, found in totals.items():
            print(row(f"{kind}, {name}", found), flush=True)


if __name__ == "__main__":
    main()
