"""How often `monitor` names the right cause of a generated fault, on real machines and noises.

    python benchmarks/causes.py DATA

DATA holds machines/, noises/ and events/. Models are fitted into --output unless they are there.
"""

import argparse
import os
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from accuracy_cases import RATE, added, equalised, read
from scipy.signal import butter, sosfilt

import audioanom
from audioanom.audio.levels import amplitude
from audioanom.audio.reading import audio_files
from audioanom.inference.events import CAUSES, Event

# The rules were chosen on the first list and the _00 machines. The rest only confirm them.
# The noises are steady ones that last over 40 s, so that no test audio is repeated.
CHOSEN_NOISES = ("inside-a-train", "underwater", "airplane")
CONFIRMING_NOISES = ("beehive", "river", "light-rain")
WITH_CLICKS = ("airplane", "light-rain")  # these get a click each second, as their normal sound
TEST_S, ONSET_S = 24, 8
Fault = tuple[str, str, np.ndarray]  # its cause, its name, and the audio with it throughout


class Answer(NamedTuple):
    true: str
    named: str | None  # None if the fault raised no alarm
    is_false_alarm: bool


def knocks(samples: int, times_s: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    audio, ring = np.zeros(samples, np.float32), np.exp(-np.arange(480) / 80)
    for at_s in times_s:
        span = audio[int(at_s * RATE) :][: len(ring)]
        span += (rng.uniform(0.8, 1.2) * ring * rng.standard_normal(len(ring)))[: len(span)]
    return audio


def clicking(audio: np.ndarray, gain: float = 1, interval_s: float = 1) -> np.ndarray:
    times_s = np.arange(0.5, len(audio) / RATE, interval_s)
    return audio + 8 * gain * audio.std() * knocks(len(audio), times_s, np.random.default_rng(0))


def lasting_faults(audio: np.ndarray, rng: np.random.Generator) -> Iterator[Fault]:
    times, level = np.arange(len(audio)) / RATE, audio.std()
    hiss = rng.standard_normal(len(audio))
    for level_db in (-20, -5):
        hz = np.exp(rng.uniform(np.log(200), np.log(6500)))
        yield "tone", "whine", added(audio, np.sin(2 * np.pi * hz * times), 0, level_db)
    hz = rng.uniform(300, 1500)
    harmonics = sum(np.sin(2 * np.pi * hz * n * times) / n for n in (1, 2, 3))
    yield "tone", "harmonics", added(audio, harmonics, 0, -5)
    for sign in (1, -1):
        for gain_db in (rng.uniform(3, 6), rng.uniform(6, 15)):
            yield "level", "gain", audio * amplitude(sign * gain_db)
    yield "spectrum", "bands", equalised(audio, int(rng.choice([8, 16])), rng)
    yield (
        "spectrum",
        "muffled",
        sosfilt(butter(1, rng.uniform(500, 2000), fs=RATE, output="sos"), audio),
    )
    low_hz = rng.uniform(500, 3500)
    leak = sosfilt(butter(4, [low_hz, 2 * low_hz], "bandpass", fs=RATE, output="sos"), hiss)
    yield "spectrum", "leak", added(audio, leak, 0, rng.uniform(-10, 0))
    for per_s in (rng.uniform(1.5, 3), rng.uniform(3, 8)):
        hits = knocks(len(audio), np.arange(0.1, times[-1], 1 / per_s), rng)
        yield "impacts", "knocks", audio + rng.uniform(2, 8) * level * hits
    for hz in (rng.uniform(2, 8), rng.uniform(8, 30)):
        beating = audio * (1 + rng.uniform(0.5, 0.9) * np.sin(2 * np.pi * hz * times))
        yield "rhythm", "beating", beating * level / beating.std()
    yield "no_signal", "zeros", 0 * audio
    yield "no_signal", "unplugged", hiss * level * amplitude(rng.uniform(-50, -30))
    yield "no_signal", "frozen", np.resize(audio[: rng.choice([512, 4096, RATE])], len(audio))


def changed_clicks(plain: np.ndarray) -> Iterator[Fault]:
    for gain in (0.5, 2, 3):
        yield "impacts", "click level", clicking(plain, gain=gain)
    for interval_s in (0.75, 1.3, 2, 100):
        yield "rhythm", "click rate", clicking(plain, interval_s=interval_s)


def cases(data: Path, name: str, plain: np.ndarray) -> Iterator[tuple[Fault, float, float]]:
    """With its span. A lasting fault both begins in a recording, and fills a 10 s file."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    audio, onset = clicking(plain) if name in WITH_CLICKS else plain, ONSET_S * RATE
    for cause, kind, faulty in [
        *lasting_faults(audio, rng),
        *(changed_clicks(plain) if name in WITH_CLICKS else []),
    ]:
        yield (cause, kind, np.append(audio[:onset], faulty[onset:])), ONSET_S, TEST_S
        yield (cause, kind, faulty[: 10 * RATE]), 0, 10
    events = audio_files(data / "events/eval")
    sounds = [("event", read(events[n])) for n in rng.choice(len(events), 5, replace=False)]
    for kind, sound in [*sounds, ("burst", rng.standard_normal(RATE // 2))]:
        mixed = added(audio, sound, ONSET_S, rng.uniform(0, 12))
        yield ("sound", kind, mixed), ONSET_S, ONSET_S + len(sound) / RATE


def sources(data: Path, output: Path) -> Iterator[tuple[str, bool, Path, np.ndarray]]:
    """Each one's name, whether it only confirms, its model, and normal audio that is new to it."""

    def fitted(name: str, root: Callable[[], Path]) -> Path:
        if not (run := output / name / "run").joinpath("model.safetensors").exists():
            run.parent.mkdir(parents=True, exist_ok=True)
            audioanom.fit("monitor", f"data.root={root()}", f"output_dir={run}")
        return run

    for root in sorted((data / "machines").iterdir()):
        audio = np.concatenate([*map(read, audio_files(root / "test/normal"))])[: TEST_S * RATE]
        model = fitted(f"machine-{root.name}", lambda root=root: root / "train")
        yield root.name, not root.name.endswith("_00"), model, audio
    for name in (*CHOSEN_NOISES, *CONFIRMING_NOISES):
        audio = read(data / "noises" / f"{name}.ogg")
        train, test = np.split(audio, [-TEST_S * RATE])

        def saved(name: str = name, train: np.ndarray = train) -> Path:
            path = output / f"noise-{name}/train.wav"
            soundfile.write(path, clicking(train) if name in WITH_CLICKS else train, RATE, "FLOAT")
            return path

        model = fitted(f"noise-{name}", saved)
        yield name, name in CONFIRMING_NOISES, model, test


def event_of(events: list[Event], start_s: float, end_s: float) -> Event | None:
    """The one that covers most of the fault."""
    overlaps = {one: min(end_s, one.offset_s) - max(start_s, one.onset_s) for one in events}
    return max((one for one in events if overlaps[one] > 0), key=overlaps.get, default=None)


def is_false_alarm(event: Event, unchanged: list[Event]) -> bool:
    """Most of it is also an alarm in the same audio without the fault."""
    spans = (
        min(one.offset_s, event.offset_s) - max(one.onset_s, event.onset_s) for one in unchanged
    )
    return sum(max(0, span) for span in spans) > (event.offset_s - event.onset_s) / 2


def print_table(answers: dict[bool, list[Answer]]) -> None:
    def row(title: str, figure: Callable[[list[Answer]], str]) -> None:
        print(f"| {title} |", " | ".join(figure(answers[half]) for half in (False, True)), "|")

    def right(chosen: list[Answer]) -> str:
        return f"{np.mean([one.true == one.named for one in chosen]):.0%} of {len(chosen)}"

    def found(half: list[Answer]) -> list[Answer]:
        return [one for one in half if one.named and not one.is_false_alarm]

    def commonest(half: list[Answer]) -> str:
        return f"{max(Counter(one.true for one in found(half)).values()) / len(found(half)):.0%}"

    print("| Faults | Chosen on | Confirming |\n|---|---|---|")
    row("Made", lambda half: str(len(half)))
    for cause in CAUSES:
        row(f"`{cause}`", lambda half, c=cause: right([a for a in found(half) if a.true == c]))
    row("All that were found", lambda half: right(found(half)))
    row("Always answering the commonest cause", commonest)
    row(
        "With alarms that the unchanged audio raises too",
        lambda h: right([a for a in h if a.named]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("outputs/accuracy/monitor"))
    args = parser.parse_args()
    output = args.output.absolute()
    output.mkdir(parents=True, exist_ok=True)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{output}/mlflow.db"
    warnings.simplefilter("ignore", audioanom.AudioanomWarning)
    answers = {False: [], True: []}
    for name, confirms, model, plain in sources(args.data, output):
        detector = audioanom.load(model)
        normal = clicking(plain) if name in WITH_CLICKS else plain
        unchanged = detector.detect(normal, RATE)
        for (cause, _, audio), start_s, end_s in cases(args.data, name, plain):
            event = event_of(detector.detect(audio, RATE), start_s, end_s)
            is_false = bool(event) and is_false_alarm(event, unchanged)
            answers[confirms].append(Answer(cause, event and event.cause, is_false))
    print_table(answers)


if __name__ == "__main__":
    main()
