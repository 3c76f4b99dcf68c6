"""From a file to its samples: libsndfile where it is exact, and FFmpeg for the rest."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from audioanom.errors import AudioanomError, warn

BLOCK = 1 << 18  # samples of each channel
MAX_CHANNELS = 64
# Plain containers only: FFmpeg would follow a playlist to other files and to the network.
CONTAINERS = "mov,mp3,aac,ogg,wav,w64,flac,matroska,caf,amr,asf,wv,nistsphere"
SHORT_DATA_CHUNK = re.compile(r"^\s*(data|SSND) : \d+ \(should be \d+\)", re.MULTILINE)
TRAILING_TAGS = (b"ID3", b"TAG", b"APETAG")

Decoded = tuple[int, Iterator[np.ndarray]]  # the rate, and float32 blocks of (time, channels)


@contextmanager
def decoded(path: Path) -> Iterator[Decoded]:
    if not path.is_file():
        raise AudioanomError(f"{path}: no such audio file")
    if not path.stat().st_size:
        raise AudioanomError(f"{path} is an empty file")
    with ExitStack() as stack:
        unfinished = _outgrew_its_header(path)
        try:
            # As bytes on POSIX, where a name need not be valid text.
            file = stack.enter_context(
                soundfile.SoundFile(path if os.name == "nt" else bytes(path))
            )
        except (soundfile.LibsndfileError, TypeError):
            file = None
        # libsndfile glitches at every block boundary of an mp3.
        if file is None or unfinished or not file.frames or file.format == "MP3":
            ignore_length = unfinished or (file is not None and not file.frames)
            yield stack.enter_context(_through_ffmpeg(path, ignore_length))
        else:
            require_channels(file.channels, str(path))
            yield file.samplerate, _read(file, path)


def require_channels(count: int, source: str) -> None:
    if not 0 < count <= MAX_CHANNELS:
        raise AudioanomError(
            f"{source} has {count} channels, and 1 to {MAX_CHANNELS} are read; "
            "arrays are shaped (time, channels)"
        )


def _read(file: soundfile.SoundFile, path: Path) -> Iterator[np.ndarray]:
    samples = 0
    while True:
        block = np.full((min(BLOCK, file.frames - samples), file.channels), np.nan, np.float32)
        try:
            block = file.read(out=block)
        except soundfile.LibsndfileError:  # it has filled in what it could
            yield (block := block[~np.isnan(block[:, -1])])
            samples += len(block)
            break
        if not len(block):
            break
        samples += len(block)
        yield block
    if samples < file.frames or SHORT_DATA_CHUNK.search(file.extra_info):
        warn(f"{path} is cut short or damaged; read its first {samples / file.samplerate:.3f} s")


def _outgrew_its_header(path: Path) -> bool:
    """A WAV with samples past its stated end, as a recorder that lost power leaves it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(12)[:4] != b"RIFF":
            return False
        for _ in range(100):
            name, length = file.read(4), int.from_bytes(file.read(4), "little")
            end = file.seek(length + length % 2, os.SEEK_CUR)
            if name == b"data":
                after = file.read(8)
                is_chunk = re.match(rb"[\w ]{4}", after) and (
                    int.from_bytes(after[4:], "little") <= size - end
                )
                return size - end > 512 and not (is_chunk or after.startswith(TRAILING_TAGS))
    return False


@contextmanager
def _through_ffmpeg(path: Path, ignore_length: bool) -> Iterator[Decoded]:
    import av  # only these formats pay for its import

    def blocks(stream: av.AudioStream) -> Iterator[np.ndarray]:
        to_float, damaged = av.AudioResampler("flt", None, stream.rate, BLOCK // 4), False
        for packet in container.demux(stream):
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                frames, damaged = [], True
            for frame in frames:
                yield from map(samples, to_float.resample(frame))
        yield from map(samples, to_float.resample(None))
        if damaged:
            warn(f"{path} is cut short or damaged; read the parts that decode")

    def samples(frame: av.AudioFrame) -> np.ndarray:
        return frame.to_ndarray().reshape(frame.samples, -1)

    options = {"format_whitelist": CONTAINERS, "ignore_length": str(int(ignore_length))}
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options=options, metadata_errors="ignore") as container,
        ):
            streams = [one for one in container.streams.audio if one.codec_context and one.rate]
            if not streams:
                raise AudioanomError(f"{path} is not readable audio: no track has a known coding")
            require_channels(streams[0].channels, str(path))
            yield streams[0].rate, blocks(streams[0])
    except av.FFmpegError as error:
        raise AudioanomError(f"{path} is not readable audio: {error.strerror}") from error
