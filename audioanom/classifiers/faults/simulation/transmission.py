"""What an overloaded input, a narrow channel, a network or too few bits do to speech."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

from audioanom.audio.levels import amplitude, rms
from audioanom.classifiers.faults.simulation.shaping import envelope, equalised, log_uniform, white

CLIPPED_SHARE, SEVERE_SHARE = (0.003, 0.35), (0.02, 0.35)  # of the samples
CUTOFF_HZ, GENTLE_CUTOFF_HZ = (1500, 5600), (1200, 3600)
LOSS_RATE = (0.01, 0.25)  # of the packets
PACKETS_S = (0.01, 0.02, 0.02, 0.02, 0.03, 0.04, 0.06, 0.1, 0.2)
QUANTIZATION_SNR_DB, MILD_SNR_DB = (6, 40), (26, 40)  # 8 bits give about 28 dB at a usual level


def clipped(audio: np.ndarray, severely: bool, rng: Generator) -> np.ndarray:
    """`severely` is for audio that goes on to a filter or a codec, which erase slight clipping."""
    share, kind = log_uniform(rng, *(SEVERE_SHARE if severely else CLIPPED_SHARE)), rng.random()
    sounding = np.abs(audio[np.abs(audio) > 0.01 * rms(audio)])
    if kind < 0.12:  # an amplifier saturates gradually, which is only heard when it is severe
        limit = float(np.quantile(sounding, 1 - max(2 * share, 0.1)))
        return limit * np.tanh(audio / limit)
    limit = float(np.quantile(sounding, 1 - share))
    return audio.clip(-limit * (rng.uniform(0.5, 1) if kind < 0.3 else 1), limit)


def band_limited(audio: np.ndarray, rate: int, keep_bass: bool, rng: Generator) -> np.ndarray:
    kind, cutoff_hz = rng.random(), rng.uniform(*CUTOFF_HZ)
    if rng.random() < 0.3 and not keep_bass:  # a telephone's
        high_pass = butter(rng.integers(2, 7), rng.uniform(200, 500), "high", fs=rate, output="sos")
        audio = sosfilt(high_pass, audio)
    if kind < 0.3:
        low_rate = rng.choice([8000, 8000, round(2.1 * cutoff_hz, -2)])
        padded = np.pad(audio, (0, 16))
        return soxr.resample(soxr.resample(padded, rate, low_rate), low_rate, rate)[: len(audio)]
    if kind < 0.6:  # as steep as an encoder's, so that the edge alone does not mean `codec`
        edge_hz = cutoff_hz + np.array([-log_uniform(rng, 30, 500), 0])
        return equalised(audio, rate, edge_hz, np.array([0, -rng.uniform(50, 120)]))
    order = rng.integers(5, 13) if kind < 0.75 else rng.choice([2, 2, 2, 3, 4])
    cutoff_hz = cutoff_hz if kind < 0.75 else rng.uniform(*GENTLE_CUTOFF_HZ)
    return sosfilt(butter(order, cutoff_hz, fs=rate, output="sos"), audio)


def with_lost_packets(audio: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Filled with silence, faint noise or the packet before. One loss always hits the speech."""
    packet, damaged = min(int(rng.choice(PACKETS_S) * rate), len(audio) // 5), audio.copy()
    starts = np.arange(packet + rng.integers(packet), len(audio) - 2 * packet, packet)
    is_lost = rng.random(len(starts)) < log_uniform(rng, *LOSS_RATE)
    loudness = envelope(audio, packet)[starts]
    is_lost[rng.choice(np.flatnonzero(loudness >= min(0.7 * rms(audio), loudness.max())))] = True
    if packet <= 0.04 * rate:
        is_lost[1:] |= is_lost[:-1] & (rng.random(len(starts) - 1) < rng.uniform(0, 0.7))
    filling, floor = rng.random(), rms(audio) * amplitude(rng.uniform(-60, -35))
    for start in starts[is_lost]:
        if filling < 0.15 and packet <= 0.04 * rate:
            damaged[start : start + packet] = damaged[start - packet : start]
        else:
            damaged[start : start + packet] = floor * white(packet, rng) * (filling > 0.85)
    if rng.random() < 0.2:  # a decoder fades in and out
        is_kept = (damaged == audio).astype(np.float32)
        return audio * uniform_filter1d(is_kept, int(rng.uniform(0.001, 0.005) * rate))
    return damaged


def quantized(audio: np.ndarray, mildly: bool, rng: Generator) -> np.ndarray:
    """`mildly` leaves about 8 bits or more, since fewer would erase any other fault."""
    kind, peak = rng.random(), float(np.abs(audio).max()) * rng.uniform(1, 4)
    if kind < 0.12:  # μ-law, in 4 to 8 bits
        steps = 2 ** rng.integers(6 if mildly else 3, 8) / np.log1p(255)
        codes = np.rint(steps * np.log1p(255 * np.abs(audio) / peak))
        return np.sign(audio) * peak / 255 * np.expm1(codes / steps)
    snr_db = rng.uniform(*(MILD_SNR_DB if mildly else QUANTIZATION_SNR_DB))
    step = 12**0.5 * rms(audio) * amplitude(-snr_db)  # rounding noise has an RMS of step / √12
    dither = rng.triangular(-1, 0, 1, len(audio)) if kind > 0.65 else 0
    return step * np.floor(audio / step + dither + rng.choice([0.5, 0.5, 0.5, 0]))
