"""Blocks of live audio, (time, channels): 16-bit PCM on standard input, or a microphone."""

import io
import sys
from collections.abc import Iterator
from typing import cast

import numpy as np

from audioanom.errors import AudioanomError, first_line, warn

MAX_READ_BYTES = 1 << 20  # a live pipe gives less
BLOCK_S = 0.25  # the least that is scored at once, since each pass has a fixed cost
FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"NIST")


def piped_blocks(rate: int, channels: int) -> Iterator[np.ndarray]:
    pipe, held, width = cast(io.BufferedReader, sys.stdin.buffer), b"", 2 * channels
    if (data := pipe.read1(MAX_READ_BYTES)).startswith(FILE_SIGNATURES):
        raise AudioanomError("standard input is an audio file, not raw PCM; use detect on it")
    while data:
        if len(held := held + data) >= BLOCK_S * rate * width:
            yield _samples(held, channels)
            held = held[len(held) // width * width :]
        data = pipe.read1(MAX_READ_BYTES)
    yield _samples(held, channels)


def _samples(data: bytes, channels: int) -> np.ndarray:
    return np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels).reshape(-1, channels)


def microphone_blocks(device: str | None, rate: int, channels: int) -> Iterator[np.ndarray]:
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
