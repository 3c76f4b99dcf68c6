"""The cases of `make accuracy`: for each, the audio to fit on and what is measured afterwards.

A case's `measure` gives counts and AUCs, which `accuracy.py` pools into the rows of its table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from audioanom.audio.reading import audio_files, read_blocks
from audioanom.inference.detector import Detector
from audioanom.inference.events import find_events

RATE = 16000
TRAINING_SHARE = 0.52  # of each place's recording, as in the data's build.py
# Settings were chosen on these places, the machines and the generated cases. Other places confirm.
CHOSEN_ON = {
    *("beach", "fireside", "home", "storm"),
    *("construction_site", "highway", "jungle", "restaurant"),
}

Results = dict[str, float]


@dataclass
class Case:
    kind: str
    name: str
    train: Path | Callable[[], np.ndarray]  # a data.root, or audio at RATE
    measure: Callable[[Detector, dict], Results]  # it also gets the fit's metrics
    keys: list[str] = field(default_factory=list)


def all_cases(data: Path, corpora: Path) -> Iterator[Case]:
    for root in sorted((data / "machines").iterdir()):
        yield Case("machine", root.name, root / "train", partial(machine, root))
    yield Case("unseen", "fan", data / "fan/train", partial(fan, data / "fan"))
    for corpus, folder in (("dcase", data), ("busy", data / "busy")):
        for path in audio_files(folder / "scenes"):
            keys = [f"data.scene={path.stem}", "scoring.false_alarms_per_hour=30"]
            yield Case(corpus, path.stem, corpora / corpus, mixtures, keys)
            yield Case("short", path.stem, partial(first_part, path), partial(place, path, folder))
    for name in ("rain", "airplane"):
        path = next(data.glob(f"[ns]*/{name}.ogg"))
        yield Case("rhythm", name, partial(clicking, path, 0), partial(rhythm, path))
    rain = data / "scenes/rain.ogg"
    for flaw, spoil in FLAWS.items():
        train = partial(lambda spoil: spoil(first_part(rain), data), spoil)
        yield Case("flawed", flaw, train, partial(place, rain, data, level_db=0))
    for name, faulty_s in (("clean", 0), ("whine", 54)):
        yield Case("long", name, partial(half_an_hour, faulty_s), whine)


def read(path: Path) -> np.ndarray:
    return np.concatenate([*read_blocks(path, RATE)])


def alarms(detector: Detector, audio: np.ndarray) -> list[tuple[float, float]]:
    events = find_events(detector.score(audio, RATE), detector.threshold)
    return [(event.onset_s, event.offset_s) for event in events]


def is_found(detector: Detector, audio: np.ndarray, start_s: float, end_s: float) -> bool:
    return any(onset <= end_s and offset >= start_s for onset, offset in alarms(detector, audio))


def added(audio: np.ndarray, sound: np.ndarray, at_s: float, level_db: float) -> np.ndarray:
    mixed = audio.copy()
    span = mixed[int(at_s * RATE) :][: len(sound)]
    span += (sound * span.std() / sound.std() * 10 ** (level_db / 20))[: len(span)]
    return mixed


def machine(root: Path, detector: Detector, _: dict) -> Results:
    normal, faulty = ([*map(read, audio_files(root / "test" / k))] for k in ("normal", "anomaly"))
    rng = np.random.default_rng(0)
    reshaped = [equalised(clip, bands, rng) for clip in normal for bands in (8, 16, 24)]
    results = {"auc": _clip_auc(detector, normal, faulty)}
    for name, clips in (("normal", normal), ("faulty", faulty), ("reshaped", reshaped)):
        flagged = sum(bool(alarms(detector, clip)) for clip in clips)
        results |= {name: len(clips), f"{name}_flagged": flagged}
    return results


def fan(root: Path, detector: Detector, _: dict) -> Results:
    """At the level of the training clips, since the faulty fan is louder and that gives it away."""
    train, *tests = ([*map(read, audio_files(root / k))] for k in ("train", "normal", "anomaly"))
    level = np.median([clip.std() for clip in train])
    return {"auc": _clip_auc(detector, *([level * c / c.std() for c in one] for one in tests))}


def _clip_auc(detector: Detector, normal: list[np.ndarray], faulty: list[np.ndarray]) -> float:
    highest = [detector.score(clip, RATE).score.max() for clip in (*normal, *faulty)]
    return roc_auc_score(np.arange(len(highest)) >= len(normal), highest)


def equalised(audio: np.ndarray, bands: int, rng: np.random.Generator) -> np.ndarray:
    """Half of the mel-spaced bands go up by 3 to 8 dB and half go down, at the same total level."""
    mels = np.log1p(fft.rfftfreq(len(audio), 1 / RATE) / 700)
    gains_db = rng.uniform(3, 8, bands) * rng.permutation([1, -1] * (bands // 2))
    curve_db = np.interp(mels / mels[-1], (np.arange(bands) + 0.5) / bands, gains_db)
    shaped = fft.irfft(fft.rfft(audio) * 10 ** (curve_db / 20), len(audio))
    return (shaped * audio.std() / shaped.std()).astype(np.float32)


def mixtures(_: Detector, metrics: dict) -> Results:
    events, names = metrics["test/events"], ("auc", "false_events", "hours", "events")
    found = round(metrics["test/events_found"] * events)
    return {name: metrics[f"test/{name}"] for name in names} | {"found": found}


def first_part(path: Path) -> np.ndarray:
    audio = read(path)
    return audio[: int(TRAINING_SHARE * len(audio))]


def place(path: Path, folder: Path, detector: Detector, _: dict, level_db: float = 6) -> Results:
    """On the rest of the recording: false alarms, then each test event in a 12 s clip of it."""
    rest, rng = read(path)[len(first_part(path)) :], np.random.default_rng(0)

    def is_heard(sound: np.ndarray, level_db: float) -> bool:
        clip = rest[rng.integers(len(rest) - 12 * RATE) :][: 12 * RATE]
        return is_found(detector, added(clip, sound, 6, level_db), 6, 6 + len(sound) / RATE)

    heard = [is_heard(read(event), level_db) for event in audio_files(folder / "events/eval")]
    return {
        "events": len(heard),
        "found": sum(heard),
        "false_events": len(alarms(detector, rest)),
        "hours": len(rest) / RATE / 3600,
        "bursts": 1,
        "burst_found": is_heard(rng.standard_normal(RATE).astype(np.float32), 34),
    }


def clicking(path: Path, part: int, times_s: np.ndarray | None = None) -> np.ndarray:
    """A click each second, with 1% of jitter, over the first or the second half of a recording."""
    rng, halves = np.random.default_rng(part), np.array_split(read(path), 2)
    audio = np.resize(halves[part], min(len(halves[part]), 60 * RATE)).copy()
    ring, level = np.exp(-np.arange(480) / 80), 8 * audio.std()
    for at_s in np.arange(0.5, 60) if times_s is None else times_s:
        span = audio[int((at_s + rng.normal(0, 0.01)) * RATE) :][: len(ring)]
        span += (level * rng.uniform(0.8, 1.2) * ring * rng.standard_normal(len(ring)))[: len(span)]
    return audio


def rhythm(path: Path, detector: Detector, _: dict) -> Results:
    """Each change begins at 12.5 s."""
    before, after = np.arange(0.5, 13), np.arange(13.5, 60)
    changes = [[], *(12.5 + (after - 12.5) / speed for speed in (0.5, 0.75, 1.25))]
    slips = [(at_s, np.setdiff1d(after, [at_s])) for at_s in after[2:12:2]]
    slips += [(at_s, np.append(after, at_s + 0.2)) for at_s in after[2:12:2]]

    def found(times_s: np.ndarray, start_s: float, end_s: float) -> bool:
        return is_found(detector, clicking(path, 1, np.append(before, times_s)), start_s, end_s)

    return {
        "changes": len(changes),
        "changes_found": sum(found(times_s, 12.5, 27.5) for times_s in changes),
        "slips": len(slips),
        "slips_found": sum(found(times_s, at_s, at_s + 2) for at_s, times_s in slips),
        "false_events": len(alarms(detector, clicking(path, 1))),
    }


def _interrupted(audio: np.ndarray, spans_s: list[tuple[float, float]], level: float) -> np.ndarray:
    """With hiss put in, so that as much of the normal sound remains."""
    rng, hiss_rms = np.random.default_rng(0), level * audio.std()
    for start_s, seconds in reversed(spans_s):
        hiss = hiss_rms * rng.standard_normal(int(seconds * RATE))
        audio = np.insert(audio, int(start_s * RATE), hiss)
    return audio


def _with_faults(audio: np.ndarray, data: Path) -> np.ndarray:
    """Two events of the kinds that are tested, which fill 3% of it."""
    length = int(0.015 * len(audio))
    for kind, at_s in (("babycry", 15), ("glassbreak", 42)):
        sound = np.resize(read(audio_files(data / "events/dev" / kind)[0]), length)
        audio = added(audio, sound, at_s, 6)
    return audio


FLAWS = {
    "none": lambda audio, _: audio,
    "1 s of zeros": lambda audio, _: _interrupted(audio, [(30, 1)], 0),
    "ten dropouts": lambda audio, _: _interrupted(audio, [(at, 0.1) for at in range(3, 60, 6)], 0),
    "6 s of hiss": lambda audio, _: _interrupted(audio, [(30, 6)], 0.01),
    "off twice": lambda audio, _: _interrupted(audio, [(12, 10), (44, 12)], 0.03),
    "3% of events": _with_faults,
}


def generated_machine(seconds: int, seed: int) -> np.ndarray:
    """A hum in rumble, whose load wanders by about a decibel."""
    rng, times = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    audio = lfilter([1], [1, -0.9], rng.standard_normal(len(times)))
    audio += sum(np.sin(2 * np.pi * 97 * n * times + n) / n for n in range(1, 9))
    load_db = np.interp(times, np.arange(0, seconds + 30, 30), rng.normal(0, 1, seconds // 30 + 1))
    return (0.01 * audio * 10 ** (load_db / 20)).astype(np.float32)


def _whine(seconds: float) -> np.ndarray:
    return np.sin(2 * np.pi * 3100 / RATE * np.arange(int(seconds * RATE))).astype(np.float32)


def half_an_hour(faulty_s: int) -> np.ndarray:
    audio = generated_machine(1800, seed=0)
    return added(audio, _whine(faulty_s), 700, -20) if faulty_s else audio


def whine(detector: Detector, _: dict) -> Results:
    clips = [added(generated_machine(30, seed), _whine(30), 0, -20) for seed in range(1, 11)]
    return {
        "events": len(clips),
        "found": sum(is_found(detector, clip, 5, 30) for clip in clips),
        "false_events": len(alarms(detector, generated_machine(1800, seed=99))),
        "hours": 0.5,
    }
