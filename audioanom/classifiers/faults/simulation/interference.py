"""What is added to speech: generated noise, mains hum and clicks."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter, oaconvolve

from audioanom.audio.levels import amplitude, rms
from audioanom.classifiers.faults.simulation.shaping import coloured, log_uniform, white

MAINS_HZ = (50, 60)
HUM_DB = (-27, 0)  # against the speech. A low hum is less audible, so it starts 10 dB higher
CLICK_PEAKS = (2, 14)  # times the RMS of the speech
TABLE = 2048  # samples of one cycle of hum


def generated_noise(samples: int, rate: int, rng: Generator) -> np.ndarray:
    """White, pink, brown or uneven; sometimes swelling, or under calls, notes or a patter."""
    noise, kind = white(samples, rng), rng.random()
    if kind < 0.18:
        return noise
    noise = coloured(noise, rate, rng.choice([0, 3, 6]), rng.uniform(-7, 1.5), rng)
    if rng.random() < 0.3:
        knots = np.exp(rng.normal(0, 0.5, rng.integers(3, 20)))
        noise *= np.interp(np.linspace(0, len(knots) - 1, samples), range(len(knots)), knots)
    if kind < 0.6:
        return noise
    sounds = (_tones if kind < 0.85 else _patter)(samples, rate, rng)
    return noise / rms(noise) * log_uniform(rng, 0.1, 1.5) + sounds / rms(sounds)


def _tones(samples: int, rate: int, rng: Generator) -> np.ndarray:
    """Birds, music, alarms and fans: pitched sounds, steady or gliding."""
    tones, pitch_hz = np.zeros(samples, np.float32), log_uniform(rng, 200, 6000)
    glide, overtones = rng.choice([0, 0.05, 0.25]), int(rng.integers(1, 6))
    for _ in range(rng.integers(3, 14)):
        length = min(samples, int(log_uniform(rng, 0.05, 2) * rate))
        turns = np.cumsum(rng.normal(0, glide, 5)) + rng.normal(0, 0.3)
        hertz = pitch_hz * np.exp(np.interp(np.linspace(0, 4, length), range(5), turns))
        phase = (2 * np.pi * (np.cumsum(hertz / rate) % 1)).astype(np.float32)
        heard = range(1, 1 + min(overtones, max(1, int(rate / 2 / hertz.max()))))
        tone = np.sum([np.sin(number * phase) / number for number in heard], axis=0)
        at = rng.integers(samples - length + 1)
        tones[at : at + length] += tone * np.hanning(length) ** 0.5 * rng.uniform(0.2, 1)
    return tones


def _patter(samples: int, rate: int, rng: Generator) -> np.ndarray:
    """Drops, keys and steps: knocks that ring on, as all do that reach a microphone by air."""
    knocks = rng.exponential(1, samples) * (rng.random(samples) < log_uniform(rng, 8, 500) / rate)
    ringing = np.exp(-np.linspace(0, 6, int(log_uniform(rng, 0.008, 0.12) * rate)))
    patter = oaconvolve(knocks, ringing * white(len(ringing), rng))[:samples]
    return coloured(patter.astype(np.float32), rate, 5, rng.uniform(-4, 1), rng)


def hum(samples: int, rate: int, rng: Generator) -> np.ndarray:
    """From one pure tone to a buzz, for speech with an RMS of 1."""
    numbers = np.arange(1, 1 + round(log_uniform(rng, 0.7, 60)))
    sizes = numbers ** -rng.uniform(0, 1.6) * np.exp(rng.normal(0, rng.uniform(0, 1), len(numbers)))
    if len(numbers) > 1 and rng.random() < 0.4:
        sizes[rng.integers(2) :: 2] *= rng.choice([0, 0.1])  # a rectifier, or a coil
    heard = np.average(numbers**2 / (numbers**2 + 9), weights=sizes**2)
    level = amplitude(rng.uniform(HUM_DB[0] - 10 * np.log10(heard), HUM_DB[1]))
    phases = np.exp(2j * np.pi * rng.random(len(numbers)) * (rng.random() < 0.7))
    cycle = np.fft.irfft(np.append(0, sizes * phases * 1j), TABLE)
    cycle *= level / rms(cycle)
    cycles = rng.random() + np.arange(samples) * (rng.choice(MAINS_HZ) + rng.normal(0, 0.08)) / rate
    return np.interp(cycles % 1 * TABLE, np.arange(TABLE + 1), np.append(cycle, cycle[0]))


def clicks(samples: int, rate: int, rng: Generator) -> np.ndarray:
    """From one click to a crackle, for speech with an RMS of 1."""
    added, peak = np.zeros(samples, np.float32), log_uniform(rng, *CLICK_PEAKS)
    shape, width = int(rng.integers(4)), 1 + int(log_uniform(rng, 5e-5, 3e-3) * rate)
    for number in range(int(log_uniform(rng, 1, 40))):
        click = _click(shape, width, rate, rng)
        at = int(rng.uniform(0.01, 0.98) * (samples - len(click)))
        size = peak * (rng.uniform(0.3, 1) if number else 1) * rng.choice([-1, 1])
        added[at : at + len(click)] += click * size / np.abs(click).max()
    return added


def _click(shape: int, width: int, rate: int, rng: Generator) -> np.ndarray:
    times = np.arange(3 * width)
    if shape == 0:
        return np.ones(max(int(rng.integers(1, 4)), round(rate / 16000)))
    if shape == 1:
        return np.ones(width)
    if shape == 2:
        return np.cos(2 * np.pi * rng.uniform(500, 6000) / rate * times) * np.exp(-times / width)
    burst = lfilter([1], [1, -rng.uniform(0, 0.7)], white(len(times), rng))
    return burst[:width] if rng.random() < 0.5 else burst * np.exp(-times / width)
