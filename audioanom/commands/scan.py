"""`audioanom scan`: the most unusual moments, with no model and no normal set."""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path

from audioanom.commands.arguments import add_paths, add_time
from audioanom.commands.detect import add_outputs
from audioanom.errors import inform, require_between

DEFAULT_TOP, MAX_TOP = 20, 100_000
RANKED_FORMATS = ("csv", "jsonl")  # the others have a time axis, and keep its order


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument(
        "--top", type=int, default=DEFAULT_TOP, metavar="N", help="how many; default: %(default)s"
    )
    add_time(parser)
    add_outputs(parser)


def run(args: Namespace) -> None:
    require_between("--top", args.top, 1, MAX_TOP)

    import numpy as np

    from audioanom.audio.timestamps import Clock, start_time
    from audioanom.commands.batch import Batch, listed_files
    from audioanom.commands.event_formats import EventWriter
    from audioanom.commands.results import Results
    from audioanom.detectors.scanning.ranking import Ranking
    from audioanom.detectors.scanning.recording import scan_recording
    from audioanom.inference.consecutive import ScoredFile
    from audioanom.inference.events import Frames

    clock = Clock.stated(args.time)
    files = listed_files(args.paths)
    results = Results(args, files, None, args.channel)

    numbers, ranking, kept = {file: n for n, file in enumerate(files)}, Ranking(args.top), {}
    batch = Batch(
        files,
        lambda file: scan_recording(file, numbers[file], channel=args.channel),
        "cpu",
    )
    for file, scanned in batch:
        ranking.add(numbers[file], scanned)
        frames = Frames.join(scanned.frames)
        mean_score = float(frames.score.mean())
        if not (args.scores or args.report):  # the last frame gives the length
            frames = frames[np.array([-1])]
        kept[file] = start_time(file, clock), frames, mean_score, scanned.meter.level_db
    best = [(files[number], moment) for number, moment in ranking.finish()]

    is_ranked, moments = args.format in RANKED_FORMATS, defaultdict[Path, list](list)
    for file, moment in best:
        moments[file].append(moment)
    if is_ranked:
        ranked = EventWriter(args.format, sys.stdout, 0, False, None, extra_columns=["count"])
        for file, moment in best:
            ranked.write(file, 0, [moment], start=kept[file][0])
    with results.writing(batch, io.StringIO() if is_ranked else sys.stdout) as write:
        for file, (start, frames, score, level_db) in kept.items():
            events = sorted(moments[file], key=lambda moment: moment.onset_s)
            write(ScoredFile(file, start, frames, events, score=score, level_db=level_db))
    if kept and len(best) < args.top:
        inform(f"Only {len(best)} different moments stand out at all.")
    batch.require_all("scanned")
