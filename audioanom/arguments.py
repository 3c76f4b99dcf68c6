"""The commands, and the arguments that each takes."""

import argparse
from argparse import ArgumentParser
from collections.abc import Sequence

from audioanom.files import typed_path

DATA_SETS = ("dcase2017", "dcase2020", "librispeech")
MODEL_HELP = "a run folder or model file"


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    args, extra = parser.parse_known_args(argv)
    if extra:  # argparse stops collecting a list at the first option that follows its start
        if not {"overrides", "paths"} & vars(args).keys() or any(w.startswith("-") for w in extra):
            parser.error(f"unrecognized arguments: {' '.join(extra)}")
        if "paths" in args:
            args.paths += map(typed_path, extra)
        else:
            args.overrides += extra
    return args


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="audioanom", description="Find unusual sounds, and name distortions in speech."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, does: str) -> ArgumentParser:
        return commands.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")

    fit = command("fit", "train and test a detector or a classifier")
    _add_config(fit, "monitor")
    fit.add_argument("--resume", action="store_true", help="continue the run in output_dir")

    detect = command("detect", "find timed events in files and folders")
    _add_detector(detect)
    _add_paths(detect)
    detect.add_argument("--format", choices=("csv", "jsonl", "audacity", "raven"), default="csv")
    detect.add_argument("--scores", type=typed_path, metavar="FILE", help="every frame, as CSV")
    detect.add_argument("--report", type=typed_path, metavar="FILE", help="a page of HTML")

    listen = command("listen", "announce events in 16-bit PCM on standard input, or a microphone")
    _add_detector(listen)
    listen.add_argument("--rate", type=int, metavar="HZ", help="default: the model's")
    listen.add_argument("--channels", type=int, default=1, metavar="N", help="default: 1")
    _add_channel(listen)
    listen.add_argument(
        "--microphone",
        nargs="?",
        const="",
        metavar="DEVICE",
        help="a name or number; the default microphone is used when nothing is piped in",
    )

    classify = command("classify", "say what is wrong with recordings of speech")
    classify.add_argument(
        "--model", type=typed_path, help=f"{MODEL_HELP}; default: the packaged one"
    )
    _add_paths(classify)
    classify.add_argument("--summary", type=typed_path, metavar="FILE", help="a row a file, as CSV")
    classify.add_argument("--report", type=typed_path, metavar="FILE", help="a page of HTML")
    classify.add_argument(
        "--fail-on",
        action="append",
        default=[],
        metavar="LABEL",
        help="exit with 3 if a file has it; list several with commas, or give any",
    )
    classify.add_argument(
        "--tolerate",
        type=float,
        default=0,
        metavar="SHARE",
        help="of a file that may have a --fail-on label, such as 0.1; default: 0",
    )

    evaluate = command("evaluate", "test a trained model on labelled data")
    evaluate.add_argument("model", type=typed_path, metavar="MODEL", help=MODEL_HELP)
    evaluate.add_argument(
        "overrides", nargs="*", metavar="key=value", help="data.root, data.scene, output_dir, ..."
    )

    sweep = command("sweep", "run a grid of fits, and write their table and figures")
    _add_config(sweep, "paper/sweep_scenes")
    sweep.add_argument("--jobs", type=int, metavar="N", help="fits at once; default: one a GPU")

    download = command("download", "fetch, verify and unpack a public data set")
    download.add_argument("name", choices=DATA_SETS)
    download.add_argument("folder", type=typed_path, metavar="DIR")
    download.add_argument("--only", metavar="TEXT", help="archives with this in their name: fan")
    download.add_argument("--mirror", metavar="URL", help="a host with the same paths")

    export = command("export", "write a model as ONNX")
    _add_model(export)
    export.add_argument("file", type=typed_path, metavar="FILE.onnx")

    ui = command("ui", "browse runs in MLflow's UI")
    ui.add_argument("--port", type=int, default=5000, help="default: 5000")
    ui.add_argument("--host", default="127.0.0.1", help="any other lets in all who can reach it")
    ui.add_argument("--create", action="store_true", help="start a store if there is none")
    return parser


def _add_config(command: ArgumentParser, example: str) -> None:
    command.add_argument(
        "--config", required=True, help=f"a YAML file, or a packaged config such as {example}"
    )
    command.add_argument("overrides", nargs="*", metavar="key=value", help="such as data.root=DIR")


def _add_model(command: ArgumentParser) -> None:
    command.add_argument("model", type=typed_path, metavar="MODEL", help=MODEL_HELP)
    command.add_argument("--scene", metavar="NAME", help="for a model that learned several")


def _add_detector(command: ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("--threshold", type=float, metavar="X", help="default: the model's")
    command.add_argument(
        "--follow-drift",
        type=float,
        metavar="SECONDS",
        help="accept changes slower than this; it can absorb a slowly growing fault",
    )


def _add_paths(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", type=typed_path, metavar="PATH", help="files, folders")
    _add_channel(command)


def _add_channel(command: ArgumentParser) -> None:
    command.add_argument(
        "--channel", type=int, metavar="N", help="use this one, counted from 1, instead of the mix"
    )
