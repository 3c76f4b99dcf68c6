"""Clean speech to a faulty recording, in the order of a real chain: room, input, channel, file."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from audioanom.audio.levels import amplitude, rms
from audioanom.classifiers.faults import FAULTS, WIDE_BAND_HZ
from audioanom.classifiers.faults.simulation import augment, codecs, rooms, transmission
from audioanom.classifiers.faults.simulation.interference import clicks, generated_noise, hum
from audioanom.classifiers.faults.simulation.shaping import band_power, coloured, fade, white
from audioanom.classifiers.faults.views import two_views

LEAD_S = 0.2  # made and thrown away, while filters, rooms and encoders settle
FAULT_COUNT_SHARES = (0.24, 0.46, 0.22, 0.08)  # of clips with 0, 1, 2 and 3 faults
WITHOUT_SPEECH = 0.03  # the share of clips with only noise or hum
LEVEL_DBFS = (-48, -12)
HIGH_RATES, LOW_RATES = (22050, 32000, 44100, 44100, 48000, 48000), (8000, 8000, 8000, 11025)

Draw = Callable[[int, Generator], np.ndarray]  # that many samples


@dataclass(frozen=True)
class Sources:
    rate: int
    speech: Draw
    background: Draw | None
    snr_db: tuple[float, float]  # of the noise
    emphasis: dict[str, float]  # how many times as often as the others a fault is drawn


def recording(sources: Sources, samples: int, rng: Generator) -> tuple[np.ndarray, set[str]]:
    """A clip as the classifier would read it from a file, (time, 2), and the faults in it."""
    count = rng.choice(len(FAULT_COUNT_SHARES), p=FAULT_COUNT_SHARES)
    odds = np.array([sources.emphasis.get(fault, 1) for fault in FAULTS])
    faults, rate = set(rng.choice(FAULTS, count, False, odds / odds.sum()).tolist()), sources.rate
    lead = int(LEAD_S * rate)
    if rng.random() < WITHOUT_SPEECH:
        faults = [{"noise"}, {"noise"}, {"hum"}][rng.integers(3)]
        audio = augment.room_tone(lead + samples, rate, rng)
    else:
        audio = _voice(sources, lead + samples, "reverb" in faults, rng)
    is_narrowed = bool(faults & {"band_limited", "codec"})
    if "noise" in faults:
        noise = _noise(sources, len(audio), 3400 if is_narrowed else rate, rng)
        audio = audio + _for_a_while(noise, lead, rng)
    if "hum" in faults:
        audio = audio + _for_a_while(hum(len(audio), rate, rng), lead, rng)
    audio, rate = _transmitted(audio.astype(np.float32), rate, faults, rng)
    audio, rate = _stored(audio, rate, faults, rng)
    clip = np.concatenate([*two_views(iter([audio]), rate, sources.rate)])[-samples:]
    return np.pad(clip, ((samples - len(clip), 0), (0, 0)), "edge"), faults


def _voice(sources: Sources, samples: int, reverb: bool, rng: Generator) -> np.ndarray:
    """With an RMS of about 1."""
    rate, needed = sources.rate, int(samples * augment.PITCH_RANGE[1]) + 100
    speech = augment.another_voice(sources.speech(needed, rng), rate, rng)[:samples]
    speech = speech - speech.mean()
    if rng.random() < 0.12:
        other = sources.speech(samples, rng)
        speech = augment.spliced(speech / rms(speech), other / rms(other), rate, rng)
    if rng.random() < 0.25:
        speech = augment.paused(speech, rate, rng)
    if rng.random() < 0.2:
        speech = augment.gated(speech, rate, rng)
    if reverb:
        speech = rooms.reverberant(speech, rate, rng)
    elif rng.random() < 0.15:
        speech = rooms.in_a_dry_room(speech, rate, rng)
    speech = augment.through_a_microphone(speech, rate, rng)
    if rng.random() < 0.15:
        speech = augment.limited(speech, rate, rng)
    speech = speech / rms(speech[int(LEAD_S * rate) :])
    return speech + augment.room_tone(samples, rate, rng) if rng.random() < 0.45 else speech


def _noise(sources: Sources, samples: int, top_hz: float, rng: Generator) -> np.ndarray:
    """Its SNR counts only what will be heard: no rumble, and nothing above `top_hz`."""
    kind, rate = rng.random(), sources.rate
    if kind < 0.12:  # babble
        voices = [sources.speech(samples, rng) for _ in range(rng.integers(4, 9))]
        noise = np.sum([voice / rms(voice) for voice in voices], axis=0)
    elif kind < 0.45 and sources.background:
        noise = coloured(sources.background(samples, rng), rate, 3, rng.normal(0, 1.5), rng)
    else:
        noise = generated_noise(samples, rate, rng)
    whole, heard = band_power(noise, rate, (0, rate), (90, top_hz))
    gain = amplitude(-rng.uniform(*sources.snr_db)) * min(whole / heard, 30) ** 0.5 / rms(noise)
    return noise * gain


def _for_a_while(sound: np.ndarray, lead: int, rng: Generator) -> np.ndarray:
    """Sometimes it starts or stops within the clip."""
    if rng.random() < 0.88:
        return sound
    change_at = lead + rng.uniform(0.35, 0.65) * (len(sound) - lead)
    is_on = fade(len(sound), change_at, rng.uniform(1, 800))
    return sound * (is_on if rng.random() < 0.5 else 1 - is_on)


def _transmitted(
    audio: np.ndarray, rate: int, faults: set[str], rng: Generator
) -> tuple[np.ndarray, int]:
    """Without the lead. Adds `band_limited` to `faults` where an encoder removed the treble."""
    narrowing = rng.random() if "band_limited" in faults else 1
    if narrowing < 0.3 or rng.random() < 0.2:
        own_rate = int(rng.choice(LOW_RATES if narrowing < 0.3 else HIGH_RATES))
        audio, rate = soxr.resample(audio, rate, own_rate), own_rate
    lead = int(LEAD_S * rate)
    if 0.3 <= narrowing < 0.8:
        audio = transmission.band_limited(audio, rate, "hum" in faults, rng)
    if "clipping" in faults:
        is_blurred = "codec" in faults or 0.8 <= narrowing < 1
        audio[lead:] = transmission.clipped(audio[lead:], is_blurred, rng)
        audio[:lead] = audio[:lead].clip(audio[lead:].min(), audio[lead:].max())
    if 0.8 <= narrowing < 1:
        audio = transmission.band_limited(audio, rate, "hum" in faults, rng)
    if "codec" in faults:
        bands = (300, 3000), (WIDE_BAND_HZ, WIDE_BAND_HZ + 1000)
        before = band_power(audio, rate, *bands)
        audio = codecs.coded(audio, rate, codecs.AUDIBLE, rng)
        middle, treble = band_power(audio, rate, *bands) / before
        faults |= {"band_limited"} if treble < 0.01 * middle else set()
    elif rng.random() < 0.12:
        audio = codecs.coded(audio, rate, codecs.INAUDIBLE, rng)
    audio = audio[lead:]
    if "packet_loss" in faults:
        audio = transmission.with_lost_packets(audio, rate, rng)
    if "clicks" in faults:
        audio = audio + rms(audio) * clicks(len(audio), rate, rng)
    if "quantization" in faults:
        audio = transmission.quantized(audio, len(faults) > 1, rng)
    return audio.astype(np.float32), rate


def _stored(
    audio: np.ndarray, rate: int, faults: set[str], rng: Generator
) -> tuple[np.ndarray, int]:
    """At any level and either polarity, mostly in 16 bits, and sometimes at another rate."""
    file_rate = int(rng.choice([16000, 16000, 16000, *HIGH_RATES])) if rng.random() < 0.2 else rate
    if "band_limited" in faults:
        whole, above = band_power(audio, rate, (0, rate), (4100, rate))
        if above < 1e-5 * whole:
            file_rate = int(rng.choice([8000, 8000, 16000, file_rate]))
    if file_rate != rate:
        audio, rate = soxr.resample(audio, rate, file_rate), file_rate
    gain = min(amplitude(rng.uniform(*LEVEL_DBFS)) / rms(audio), 0.99 / (np.abs(audio).max() or 1))
    audio = audio * float(gain * rng.choice([-1, 1]))
    if rng.random() < 0.85:
        dither = 0.41 * white(len(audio), rng) if rng.random() < 0.3 else 0
        audio = np.rint(audio * 32768 + dither) / 32768
    return audio, rate
