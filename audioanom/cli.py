"""The command line. Commands import their work late, so that help and mistakes come quickly."""

import argparse
import sys
from collections.abc import Sequence

from audioanom.errors import AudioanomError
from audioanom.files import typed_path


def _fit(args: argparse.Namespace) -> None:
    from audioanom.config_loading import find_config, load_config

    path = find_config(args.config)
    config = load_config(path, args.overrides)

    from audioanom.training.fitting import fit

    if summary := fit(config, path.stem, args.resume):
        print(summary)


def _evaluate(args: argparse.Namespace) -> None:
    from audioanom.run_folder import metrics_json
    from audioanom.training.evaluation import evaluate

    print(metrics_json(evaluate(args.model, args.overrides)))


def _classify(args: argparse.Namespace) -> None:
    from audioanom.inference.classify_files import classify_files

    classify_files(args.model, args.paths)


def _ui(args: argparse.Namespace) -> None:
    from audioanom.training.store import serve_ui

    serve_ui(args.port)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="audioanom", description="Find unusual sounds, and name distortions in speech."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser("fit", help="train and test a detector or a classifier")
    fit.add_argument(
        "--config", required=True, help="a YAML file, or a packaged config such as wavenet_beach"
    )
    fit.add_argument("--resume", action="store_true", help="continue the run in output_dir")
    fit.add_argument("overrides", nargs="*", metavar="key=value", help="such as data.root=DIR")
    fit.set_defaults(run=_fit)

    evaluate = commands.add_parser("evaluate", help="test a trained model on labelled data")
    evaluate.add_argument(
        "model", type=typed_path, metavar="MODEL", help="a run folder or model file"
    )
    evaluate.add_argument(
        "overrides", nargs="*", metavar="key=value", help="data.root, data.scene, output_dir, ..."
    )
    evaluate.set_defaults(run=_evaluate)

    classify = commands.add_parser("classify", help="name the distortion in recordings of speech")
    classify.add_argument(
        "--model", type=typed_path, required=True, help="a run folder or model file"
    )
    classify.add_argument(
        "paths", nargs="+", type=typed_path, metavar="PATH", help="files and folders"
    )
    classify.set_defaults(run=_classify)

    ui = commands.add_parser("ui", help="browse runs in MLflow's UI")
    ui.add_argument("--port", type=int, default=5000, help="on 127.0.0.1 (default: 5000)")
    ui.set_defaults(run=_ui)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, extra = parser.parse_known_args(argv)
    if extra:  # argparse stops collecting overrides at the first option that follows one
        if "overrides" not in args or any(word.startswith("-") for word in extra):
            parser.error(f"unrecognized arguments: {' '.join(extra)}")
        args.overrides += extra
    try:
        args.run(args)
    except (AudioanomError, OSError) as error:
        print(f"audioanom: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("audioanom: interrupted", file=sys.stderr)
        return 130
    return 0
