"""`audioanom evaluate`: the test that ends a fit, for a model that is already trained."""

from argparse import ArgumentParser, Namespace

from audioanom.commands.arguments import MODEL_HELP
from audioanom.files import typed_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=typed_path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "overrides", nargs="*", metavar="key=value", help="data.root, data.scene, output_dir, ..."
    )


def run(args: Namespace) -> None:
    from audioanom.run_folder import metrics_json
    from audioanom.training.evaluation import evaluate

    print(metrics_json(evaluate(args.model, args.overrides)))
