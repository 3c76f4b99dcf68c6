"""`audioanom listen`: events as they happen, from standard input or a microphone."""

import sys
from argparse import ArgumentParser, Namespace

from audioanom.commands.arguments import add_channel, add_detector, open_detector
from audioanom.errors import inform, require_between


def add_arguments(parser: ArgumentParser) -> None:
    add_detector(parser)
    parser.add_argument(
        "--rate", type=int, metavar="HZ", help="default: a microphone's own, or the model's"
    )
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="default: 1")
    add_channel(parser)
    parser.add_argument(
        "--microphone",
        nargs="?",
        const="",
        metavar="DEVICE",
        help="a name or number; the default microphone is used when nothing is piped in",
    )


def run(args: Namespace) -> None:
    import torch

    from audioanom.audio.blocks import MAX_CHANNELS
    from audioanom.audio.live import microphone_blocks, microphone_rate, piped_blocks
    from audioanom.commands.event_formats import announce

    detector, channels = open_detector(args), args.channels
    require_between("--channels", channels, 1, MAX_CHANNELS)
    is_piped = args.microphone is None and not sys.stdin.isatty()
    if (rate := args.rate) is None:
        rate = detector.sample_rate if is_piped else microphone_rate(args.microphone)
    stream = detector.stream(rate, channel=args.channel, strict=True)
    finder = detector.event_finder()
    if is_piped:
        source, blocks = "16-bit PCM on standard input", piped_blocks(rate, channels)
    else:
        source, blocks = "the microphone", microphone_blocks(args.microphone, rate, channels)
    plural = "s" * (channels > 1)
    inform(f"Listening to {source}: {rate} Hz, {channels} channel{plural}.")
    if not detector.scorer.needs_threads:
        torch.set_num_threads(1)  # between small blocks, idle threads would spin
    try:
        for block in blocks:
            announce(finder.push(stream.push(block)))
        announce(finder.push(stream.finish()))
    finally:
        announce(finder.finish())
