"""`audioanom listen`: events as they happen, from standard input or a microphone."""

import io
import json
import sys
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import torch

from audioanom.audio.decoding import MAX_CHANNELS
from audioanom.commands.event_formats import as_fields
from audioanom.errors import AudioanomError, first_line, require_between, warn
from audioanom.inference.detector import Detector
from audioanom.inference.events import Event, Onset

MOST_BYTES = 1 << 20  # in one read; a live pipe gives less
BLOCK_S = 0.25  # the least that is scored at once, since each pass has a fixed cost
FILE_STARTS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"NIST")


def listen(
    detector: Detector, rate: int | None, channels: int, channel: int | None, microphone: str | None
) -> None:
    """`microphone` is a device's name or number, or empty for the default one."""
    require_between("--channels", channels, 1, MAX_CHANNELS)
    rate = detector.sample_rate if rate is None else rate
    stream, finder = detector.stream(rate, channel=channel, strict=True), detector.event_finder()
    from_pipe = microphone is None and not sys.stdin.isatty()
    print(
        f"Listening to {'16-bit PCM on standard input' if from_pipe else 'the microphone'}: "
        f"{rate} Hz, {channels} channel{'s' * (channels > 1)}.",
        file=sys.stderr,
    )
    if detector.settings.scoring.method != "error_spectrum":
        torch.set_num_threads(1)  # between small blocks, idle threads would spin
    try:
        for block in _piped(rate, channels) if from_pipe else _recorded(microphone, rate, channels):
            _announce(finder.push(stream.push(block)))
        _announce(finder.push(stream.finish()))
    finally:
        _announce(finder.finish())


def _announce(news: Iterable[Onset | Event]) -> None:
    for one in news:
        if isinstance(one, Onset):
            print(json.dumps({"type": "start", "onset_s": round(one.onset_s, 3)}), flush=True)
        else:
            print(json.dumps({"type": "end"} | as_fields(one)), flush=True)


def _piped(rate: int, channels: int) -> Iterator[np.ndarray]:
    pipe, held, width = cast(io.BufferedReader, sys.stdin.buffer), b"", 2 * channels
    if (data := pipe.read1(MOST_BYTES)).startswith(FILE_STARTS):
        raise AudioanomError("standard input is an audio file, not raw PCM; use detect on it")
    while data:
        if len(held := held + data) >= BLOCK_S * rate * width:
            yield _samples(held, channels)
            held = held[len(held) // width * width :]
        data = pipe.read1(MOST_BYTES)
    yield _samples(held, channels)


def _samples(data: bytes, channels: int) -> np.ndarray:
    return np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels).reshape(-1, channels)


def _recorded(device: str | None, rate: int, channels: int) -> Iterator[np.ndarray]:
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise AudioanomError(
            f"a microphone needs PortAudio and the extra audioanom[microphone] ({error}); "
            "or pipe 16-bit PCM in"
        ) from error
    chosen = int(device) if device and device.isdigit() else device or None
    try:
        with sounddevice.InputStream(rate, 0, chosen, channels, "float32", "high") as stream:
            while True:
                block, overflowed = stream.read(round(BLOCK_S * rate))
                if overflowed:
                    warn("the microphone lost some audio, which can sound like an event")
                yield block
    except (sounddevice.PortAudioError, ValueError) as error:
        raise AudioanomError(f"cannot record from the microphone: {first_line(error)}") from error
