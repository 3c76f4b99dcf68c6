"""How many faults made by sox and ffmpeg a model finds: `outside_faults.py CLEAN_SPEECH`.

Training uses neither program. PyAV does carry FFmpeg's mp3, AAC and Opus encoders, so the rows
for Speex, AMR, Codec 2, G.726, MP2 and WMA are the ones with encoders that it never met.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile

import audioanom
from audioanom.audio.reading import audio_files, read_blocks
from audioanom.inference.classifier import Classifier

RATE, CLIP_S, RMS = 16000, 2, 0.05
SOX, FFMPEG = "sox -R -V1", "ffmpeg -v error -y"


def sox(effects: str, form: str = "") -> str:
    return f"{SOX} in.wav {form} out.wav {effects}"


def sox_added(synth: str) -> str:
    return f"{SOX} in.wav added.wav synth {synth} && {SOX} -m -v 1 in.wav -v 1 added.wav out.wav"


def ffmpeg(filters: str) -> str:
    return f'{FFMPEG} -i in.wav -filter_complex "{filters}" out.wav'


def ffmpeg_added(source: str) -> str:
    return ffmpeg(f"{source}[b];[0][b]amix=duration=first:normalize=0")


def encoded(options: str, suffix: str) -> str:
    return f"{FFMPEG} -i in.wav {options} coded.{suffix} && {FFMPEG} -i coded.{suffix} out.wav"


RECIPES = {
    "clean": {
        "unchanged": sox(""),
        "25 dB quieter": sox("gain -25"),
        "at 44.1 kHz": sox("rate 44100"),
        "bass and treble": sox("bass -4 treble 4"),
        "compressed": ffmpeg("acompressor=ratio=4:threshold=0.05:makeup=2"),
        "mp3, 128 kbit/s": encoded("-ar 44100 -b:a 128k", "mp3"),
    },
    "noise": {
        "white": sox_added("whitenoise vol 0.03"),
        "pink": sox_added("pinknoise vol 0.08"),
        "brown": ffmpeg_added("anoisesrc=c=brown:a=0.15:r=16000:seed=1"),
        "blue": ffmpeg_added("anoisesrc=c=blue:a=0.04:r=16000:seed=1"),
    },
    "hum": {
        "50 Hz sine": sox_added("sine 50 vol 0.015"),
        "60 Hz square": sox_added("square 60 vol 0.005"),
        "50 Hz sawtooth": sox_added("sawtooth 50 vol 0.01"),
        "120 and 180 Hz": ffmpeg_added("aevalsrc=0.007*(sin(754*t)+sin(1131*t)):s=16000"),
    },
    "clipping": {
        "at 3.5 times the RMS": sox("gain 15"),
        "at twice, turned down": sox("gain 20 gain -26"),
        "at 44.1 kHz": sox("rate 44100 gain 18 gain -6"),
        "overdrive": sox("overdrive 25 0 gain -6"),
        "then mp3": encoded("-af volume=10,aformat=s16,volume=0.5 -b:a 64k", "mp3"),
    },
    "packet_loss": {
        "20 ms in 300": ffmpeg("aeval='val(0)*gt(mod(t,0.3),0.02)'"),
        "60 ms in 500": ffmpeg("aeval='val(0)*gt(mod(t+0.2,0.5),0.06)'"),
        "10% of 20 ms": ffmpeg("asetnsamples=320,volume='gt(random(0),0.1)':eval=frame"),
    },
    "clicks": {
        "impulses": ffmpeg("aeval='val(0)+0.4*eq(mod(n,5003),2000)'"),
        "crackle": ffmpeg("aeval='val(0)+0.3*gt(random(0),0.999)*(2*random(0)-1)'"),
        "bursts of 1 ms": ffmpeg("aeval='val(0)+0.3*lt(mod(n+900,9000),16)*(2*random(0)-1)'"),
    },
    "band_limited": {
        "8 kHz and back": sox("rate 8000 rate 16000"),
        "telephone": sox("sinc 300-3400"),
        "steep at 5 kHz": sox("sinc -5000"),
        "two poles at 3 kHz": ffmpeg("lowpass=3000"),
    },
    "quantization": {
        "8 bits, dithered": sox("", "-b 8"),
        "8 bits": sox("", "-D -b 8"),
        "8 bits at 44.1 kHz": sox("rate 44100", "-b 8"),
        "crushed to 6 bits": ffmpeg("acrusher=bits=6:mix=0:aa=0"),
    },
    "codec": {
        "mp3, 16 kbit/s": encoded("-b:a 16k", "mp3"),
        "Opus, 8 kbit/s": encoded("-b:a 8k", "opus"),
        "AAC, 16 kbit/s": encoded("-b:a 16k", "m4a"),
        "GSM": f"{SOX} in.wav -r 8000 coded.gsm && {SOX} coded.gsm -b 16 out.wav",
        "Speex, 8 kbit/s": encoded("-c:a libspeex -b:a 8k", "ogg"),
        "AMR, 4.75 kbit/s": f"{SOX} in.wav -r 8k -C 0 coded.amr-nb && {SOX} coded.amr-nb out.wav",
        "Codec 2": encoded("-ar 8000 -c:a libcodec2 -mode 3200 -f codec2", "c2"),
        "G.726, 16 kbit/s": encoded("-ar 8000 -c:a g726 -b:a 16k", "wav"),
        "MP2, 16 kbit/s": encoded("-c:a mp2 -b:a 16k", "mp2"),
        "WMA, 24 kbit/s": encoded("-c:a wmav2 -b:a 24k", "wma"),
    },
    "reverb": {
        "default": sox("reverb"),
        "large": sox("reverb 85 50 100"),
        "wet only": sox("reverb -w 60"),
        "echoes": ffmpeg("aecho=0.8:0.9:60|130:0.45|0.3"),
    },
}


def clips_of(folder: Path, count: int) -> list[np.ndarray]:
    """The start of files spread over the folder, each at a usual level."""
    files, clips = audio_files(folder), []
    for file in files[:: max(1, len(files) // count)][:count]:
        clip = np.concatenate([*read_blocks(file, RATE)])[: CLIP_S * RATE]
        if len(clip) == CLIP_S * RATE:
            clips.append(clip * min(RMS / clip.std(), 0.95 / np.abs(clip).max()))
    return clips


def labels_found(model: Classifier, recipe: str, folder: Path) -> Counter[str]:
    subprocess.run(recipe, shell=True, check=True, cwd=folder)
    return Counter(row.label for row in model.classify(folder / "out.wav"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", help="default: the packaged one")
    parser.add_argument("--clips", type=int, default=100)
    args = parser.parse_args()
    model, clips = audioanom.load(args.model), clips_of(args.speech, args.clips)
    print(f"{len(clips)} clips of {args.speech}\n")
    print("| Label | Recipe | Found | Also |\n|---|---|---|---|")
    means = {}
    with tempfile.TemporaryDirectory() as name:
        soundfile.write(Path(name, "in.wav"), np.concatenate(clips), RATE)
        for label, recipes in RECIPES.items():
            shares = []
            for title, recipe in recipes.items():
                found = labels_found(model, recipe, Path(name))
                shares.append(found.pop(label, 0) / len(clips))
                also = ", ".join(f"{k} {n / len(clips):.0%}" for k, n in found.most_common(2))
                print(f"| `{label}` | {title} | {shares[-1]:.0%} | {also} |", flush=True)
            means[label] = np.mean(shares)
    print("\n" + ", ".join(f"{label} {share:.1%}" for label, share in means.items()))
    del means["clean"]
    print(f"Mean of the faults: {np.mean([*means.values()]):.1%}")


if __name__ == "__main__":
    main()
