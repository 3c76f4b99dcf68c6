"""`audioanom fit`: train, test and record one model."""

from argparse import ArgumentParser, Namespace

import audioanom
from audioanom.commands.arguments import add_config


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser, "monitor")
    parser.add_argument("--resume", action="store_true", help="continue the run in output_dir")


def run(args: Namespace) -> None:
    if result := audioanom.fit(args.config, *args.overrides, resume=args.resume):
        print(result.summary)
