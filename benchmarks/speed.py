"""Time every feature beside what it is measured against: `make benchmark`.

It runs on Linux with GNU time, and `growth` needs 11 GB in the temporary folder.
"""

import argparse
import contextlib
import tempfile

import command_speed
import tcan_speed
import torch
import wavenet_speed
from timing import HEADER

from audioanom.inference.hardware import is_fast_at_bf16

COMMANDS = {
    "fit": command_speed.fits,
    "start": command_speed.start_up,
    "hour": command_speed.an_hour,
    "files": command_speed.many_files,
    "live": command_speed.live,
    "growth": command_speed.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["wavenet", "tcan", *COMMANDS]
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="PART")
    parser.add_argument("--float32", action="store_true", help="for the parts wavenet and tcan")
    arguments = parser.parse_args()
    bf16 = is_fast_at_bf16(wavenet_speed.DEVICE) and not arguments.float32
    parts = COMMANDS | {
        "wavenet": lambda: wavenet_speed.steps(bf16),
        "tcan": lambda: tcan_speed.epochs(arguments.float32),
    }
    precision = "bf16" if bf16 else "fp32"
    print(f"{wavenet_speed.DEVICE.type}, {torch.get_num_threads()} threads, {precision}, ", end="")
    print(f"torch {torch.__version__}\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in arguments.only:
            parts[part]()


if __name__ == "__main__":
    main()
