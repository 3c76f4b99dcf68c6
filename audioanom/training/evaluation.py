"""`audioanom evaluate`: the test that ends a fit, for a model that is already trained."""

from collections.abc import Sequence
from pathlib import Path

from audioanom import run_folder
from audioanom.config.loading import load_evaluation_config
from audioanom.errors import AudioanomError, inform
from audioanom.inference.classifier import Classifier
from audioanom.models.storage import load_all_scenes
from audioanom.run_folder import Metrics
from audioanom.training.tasks import task_class


def evaluate(path: Path, overrides: Sequence[str]) -> Metrics:
    model = load_all_scenes(path)
    settings = (model if isinstance(model, Classifier) else model[0]).settings
    task = task_class(settings.network)
    lists_training_files = getattr(settings, "training_files", None) != []  # older files do not
    data = task.default_data(settings)
    config = load_evaluation_config(path, data, overrides, lists_training_files)
    if not (config.data.root or getattr(config.data, "test_root", None) or settings.synthetic):
        raise AudioanomError("evaluate needs data.root: the folder that holds the labelled audio")
    if settings.synthetic:
        inform("This model was trained on synthetic audio.")
    folder = Path(config.output_dir) if config.output_dir else None
    if folder:
        run_folder.require_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)

    test_set = task.load_test_set(model, config.data, config.seed)
    results = task.test(model, test_set, config.data, config.seed, folder)
    if folder:
        run_folder.write_metrics(folder, results)
    return results
