"""`audioanom ui`: MLflow's server, on the store that `fit` writes to."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=5000, help="default: 5000")
    parser.add_argument(
        "--host", default="127.0.0.1", help="any other lets in all who can reach it"
    )
    parser.add_argument("--create", action="store_true", help="start a store if there is none")


def run(args: Namespace) -> None:
    from audioanom.training.tracking.ui import serve_ui

    serve_ui(args.host, args.port, args.create)
