"""A synthetic beach in DCASE's layout, so that a first run needs no download."""

from pathlib import Path

import numpy as np
import soundfile
import yaml
from numpy.random import Generator
from scipy.signal import butter, sosfilt
from tqdm import tqdm

from audioanom.data.cache import built_once
from audioanom.data.corpora.dcase2017 import SUBSETS

VERSION = 1  # raise it when the sound changes
RATE = 44100
EBRS_DB = (-6, 0, 6)


def synthetic_beach(cache_dir: Path) -> Path:
    """The corpus's root, written on first use."""
    folder = cache_dir / f"synthetic-beach-{VERSION}"
    return built_once(folder, lambda root: write_beach(root, files_per_class=6, seconds=10))


def write_beach(root: Path, files_per_class: int, seconds: float) -> None:
    """Every fourth mixture of a class has no event."""
    rng = np.random.default_rng(0)
    groups = [(subset, label) for subset in SUBSETS for label in EVENTS]
    for subset, label in tqdm(groups, "Making synthetic audio", leave=False):
        for folder in ("audio", "meta"):
            (root / subset / folder).mkdir(parents=True, exist_ok=True)
        recipes = []
        for number in range(files_per_class):
            name = f"synthetic_{subset}_{label}_{number:03d}.wav"
            audio = _surf(rng, int(seconds * RATE))
            recipe = {"bg_classname": "beach", "mixture_audio_filename": name}
            annotation = {"annotation_string": name}
            if number % 4 != 3:
                ebr = EBRS_DB[number % 3]
                onset, offset = _add_event(audio, EVENTS[label](rng), ebr, rng)
                annotation = {"annotation_string": f"{name}\t{onset}\t{offset}\t{label}"}
                annotation["ebr"] = str(ebr)
            recipes.append(recipe | annotation)
            soundfile.write(root / subset / "audio" / name, audio.clip(-1, 1), RATE, "PCM_24")
        recipe_file = root / subset / "meta" / f"mixture_recipes_{subset}_{label}.yaml"
        recipe_file.write_text(yaml.safe_dump(recipes))


def _add_event(
    audio: np.ndarray, event: np.ndarray, ebr_db: float, rng: Generator
) -> tuple[float, float]:
    start = rng.integers(len(audio) - len(event))
    span = audio[start : start + len(event)]
    span += event * span.std() / event.std() * 10 ** (ebr_db / 20)
    return start / RATE, (start + len(event)) / RATE


def _noise(rng: Generator, samples: int, low_hz: float, high_hz: float) -> np.ndarray:
    band = butter(1, [low_hz, high_hz], "bandpass", fs=RATE, output="sos")
    noise = sosfilt(band, rng.standard_normal(samples))
    return noise / noise.std()


def _times(rng: Generator, shortest_s: float, longest_s: float) -> np.ndarray:
    return np.arange(int(rng.uniform(shortest_s, longest_s) * RATE)) / RATE


def _surf(rng: Generator, samples: int) -> np.ndarray:
    """Waves that swell and hiss, with splashes that a detector must learn to accept."""
    times = np.arange(samples) / RATE
    phase = 2 * np.pi * times / rng.uniform(4, 8) + rng.uniform(0, 2 * np.pi)
    audio = _noise(rng, samples, 40, 600) * np.exp(0.6 * np.sin(phase))
    audio += _noise(rng, samples, 700, 5000) * 0.3 * np.exp(1.2 * np.sin(phase - 1))
    for start in rng.integers(samples, size=rng.poisson(0.6 * times[-1])):
        splash = audio[start : start + RATE // 2]
        low_hz = rng.uniform(300, 2000)
        decay = np.exp(-times[: len(splash)] / rng.uniform(0.03, 0.15))
        splash += _noise(rng, RATE // 2, low_hz, 3 * low_hz)[: len(splash)] * decay * 2
    return audio * 0.01 * 10 ** rng.uniform(-0.3, 0.3)


def _cry(rng: Generator) -> np.ndarray:
    times = _times(rng, 0.8, 1.8)
    swell = np.sin(np.pi * times / times[-1]).clip(min=0)
    pitch_hz = rng.uniform(350, 500) * (1 + 0.2 * swell + 0.02 * np.sin(2 * np.pi * 7 * times))
    harmonics = np.arange(1, 9)[:, None]
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE
    return (np.sin(harmonics * phase) / harmonics).sum(axis=0) * np.sqrt(swell)


def _shatter(rng: Generator) -> np.ndarray:
    times = _times(rng, 0.6, 1.2)
    audio = _noise(rng, len(times), 1500, 12000) * np.exp(-times / 0.05)
    for start in rng.integers(len(times) * 3 // 4, size=12):
        since = times[: len(times) - start]
        ring = np.sin(2 * np.pi * rng.uniform(2000, 10000) * since) * np.exp(-since / 0.08)
        audio[start:] += rng.uniform(0.1, 0.6) * ring
    return audio


def _bang(rng: Generator) -> np.ndarray:
    times = _times(rng, 0.5, 1.0)
    return _noise(rng, len(times), 80, rng.uniform(1500, 4000)) * np.exp(-4 * times / times[-1])


EVENTS = {"cry": _cry, "shatter": _shatter, "bang": _bang}
