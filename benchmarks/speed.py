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

PARTS = {
    "wavenet": wavenet_speed.steps,
    "tcan": tcan_speed.epochs,
    "fit": command_speed.fits,
    "start": command_speed.start_up,
    "hour": command_speed.an_hour,
    "files": command_speed.many_files,
    "live": command_speed.live,
    "growth": command_speed.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    parser.add_argument("--float32", action="store_true", help="for the parts wavenet and tcan")
    arguments = parser.parse_args()
    wavenet_speed.BF16 &= not arguments.float32
    precision = "bf16" if wavenet_speed.BF16 else "fp32"
    print(f"{wavenet_speed.DEVICE.type}, {torch.get_num_threads()} threads, {precision}, ", end="")
    print(f"torch {torch.__version__}\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in arguments.only:
            PARTS[part]()


if __name__ == "__main__":
    main()
