"""`audioanom sweep`: a grid of fits."""

from argparse import ArgumentParser, Namespace

from audioanom.commands.arguments import add_config


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser, "paper/sweep_scenes")
    parser.add_argument("--jobs", type=int, metavar="N", help="fits at once; default: one a GPU")


def run(args: Namespace) -> None:
    from audioanom.config.loading import find_config
    from audioanom.training.sweeps.grid import load_sweep

    sweep = load_sweep(find_config(args.config), args.overrides)

    from audioanom.training.sweeps.sweeping import run_sweep  # slow, so the grid is checked first

    run_sweep(sweep, args.jobs)
