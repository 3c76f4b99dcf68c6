"""`audioanom detect`: timed events in files and folders."""

import sys
from argparse import ArgumentParser, Namespace

from audioanom.commands.arguments import add_detector, add_paths, open_detector
from audioanom.files import typed_path


def add_arguments(parser: ArgumentParser) -> None:
    add_detector(parser)
    add_paths(parser)
    parser.add_argument("--format", choices=("csv", "jsonl", "audacity", "raven"), default="csv")
    parser.add_argument("--scores", type=typed_path, metavar="FILE", help="every frame, as CSV")
    parser.add_argument("--report", type=typed_path, metavar="FILE", help="a page of HTML")


def run(args: Namespace) -> None:
    from audioanom.commands.batch import Batch, listed_files
    from audioanom.commands.event_formats import EventWriter, score_writer
    from audioanom.commands.outputs import REPORT, SCORES, require_rereadable, require_writable
    from audioanom.inference.events import find_events
    from audioanom.inference.model_file import model_path

    detector = open_detector(args)
    channel = detector.channel_or_own(args.channel)
    files, threshold = listed_files(args.paths), detector.event_finder().threshold
    require_writable(
        [(args.scores, SCORES), (args.report, REPORT)], [*files, model_path(args.model)]
    )
    if args.report:
        from audioanom.report.detection import DetectionReport  # only a report pays for it

        require_rereadable(files)
        page = DetectionReport(detector, str(args.model), channel)
    batch = Batch(
        files,
        lambda file: detector.score(file, channel=channel, strict=True),
        detector.scorer.device,
    )
    writer = EventWriter(args.format, sys.stdout, detector.sample_rate / 2, len(files) > 1, channel)
    with score_writer(args.scores) as write_scores:
        for file, frames in batch:
            events = find_events(frames, threshold)
            writer.write(file, frames.end_s[-1], events)
            write_scores(file, frames)
            if args.report:
                page.add(file, frames, events)
    if args.report:
        page.write(args.report, batch.failures)
    batch.require_all("scored")
