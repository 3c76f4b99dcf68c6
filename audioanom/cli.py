"""The command line. Commands import their work late, so that help and mistakes come quickly."""

import io
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from audioanom.arguments import parse_arguments
from audioanom.errors import AudioanomError, AudioanomWarning, FaultsFound


def _fit(args: Namespace) -> None:
    from audioanom.config_loading import find_config, load_config

    path = find_config(args.config)
    config = load_config(path, args.overrides)

    from audioanom.training.fitting import fit

    if summary := fit(config, path.stem, args.resume):
        print(summary)


def _detect(args: Namespace) -> None:
    from audioanom.commands.detect import detect, open_detector

    detector = open_detector(args.model, args.scene, args.threshold, args.follow_drift)
    detect(detector, args.model, args.paths, args.format, args.scores, args.report, args.channel)


def _listen(args: Namespace) -> None:
    from audioanom.commands.detect import open_detector
    from audioanom.commands.listen import listen

    detector = open_detector(args.model, args.scene, args.threshold, args.follow_drift)
    listen(detector, args.rate, args.channels, args.channel, args.microphone)


def _classify(args: Namespace) -> None:
    from audioanom.commands.classify import classify

    classify(args)


def _evaluate(args: Namespace) -> None:
    from audioanom.run_folder import metrics_json
    from audioanom.training.evaluation import evaluate

    print(metrics_json(evaluate(args.model, args.overrides)))


def _sweep(args: Namespace) -> None:
    from audioanom.config_loading import find_config
    from audioanom.training.sweeps.grid import load_sweep

    sweep = load_sweep(find_config(args.config), args.overrides)

    from audioanom.training.sweeps.sweeping import run_sweep

    run_sweep(sweep, args.jobs)


def _download(args: Namespace) -> None:
    from audioanom.data.download import download

    download(args.name, args.folder, args.only, args.mirror)


def _export(args: Namespace) -> None:
    from audioanom.commands.batch import require_writable
    from audioanom.inference.export import export_onnx
    from audioanom.inference.model_file import load_model, model_path

    require_writable([args.file], [model_path(args.model)])
    export_onnx(load_model(args.model, "cpu", args.scene), args.file)


def _ui(args: Namespace) -> None:
    from audioanom.training.store import serve_ui

    serve_ui(args.host, args.port, args.create)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # so that any file name can be printed
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with warnings.catch_warnings(action="always", category=AudioanomWarning):
            warnings.showwarning = _show_warning
            globals()[f"_{args.command}"](args)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except FaultsFound as found:
        print(f"audioanom: {found}", file=sys.stderr)
        return 3
    except (AudioanomError, OSError) as error:
        print(f"audioanom: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("audioanom: interrupted", file=sys.stderr)
        return 130
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"audioanom: warning: {message}", file=sys.stderr)
