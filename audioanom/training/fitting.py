"""`audioanom fit`: train, test and record one model."""

import signal
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, cast

from lightning import Trainer, seed_everything
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from audioanom import run_folder
from audioanom.config import ClassifierConfig, Config, DetectorConfig
from audioanom.errors import AudioanomError, first_line
from audioanom.run_folder import Metrics
from audioanom.training.callbacks import LoaderShare
from audioanom.training.checkpoints import LastGoodCheckpoint, read_checkpoint
from audioanom.training.classifier_task import ClassifierTask
from audioanom.training.detector_task import DetectorTask
from audioanom.training.module import Diverged
from audioanom.training.store import Store
from audioanom.training.task import Task
from audioanom.training.tracking import TrackedRun
from audioanom.training.trainer import build_trainer, leaving_cores_for


def fit(config: Config, config_name: str, resume: bool = False) -> str:
    """Returns the closing summary, which is empty on all ranks but the first."""
    trainer = build_trainer(config.trainer)
    run_id = _run_to_resume(config) if resume else None
    if config.output_dir and not resume and trainer.is_global_zero:
        run_folder.require_unused(Path(config.output_dir))
    seed_everything(config.seed, workers=True, verbose=False)
    task = _task(config, bf16=trainer.precision == "bf16-mixed")

    if not trainer.is_global_zero:  # the first rank alone writes, tracks and tests
        checkpoint = Path(config.output_dir or "", run_folder.CHECKPOINT_FILE)
        _train(trainer, task, config, LastGoodCheckpoint(checkpoint, {}, None), resume)
        return ""

    run = TrackedRun(Store())
    claim = (
        nullcontext(Path(str(config.output_dir)))
        if resume
        else run_folder.claimed(config.output_dir, config_name, config.to_yaml())
    )
    name = task.run_name
    if not config.data.root:
        name += "-synthetic"
        print("No data.root: the audio, and so every result, is synthetic.", file=sys.stderr)
    with claim as folder, run.running(name, _tags(config, folder), run_id):
        run.log_hyperparams(_flat(config.stored()) | _facts(trainer, task))
        run.log_file(folder / run_folder.CONFIG_FILE)
        trainer.logger = run
        saver = LastGoodCheckpoint(folder / run_folder.CHECKPOINT_FILE, config.stored(), run.run_id)
        _train(trainer, task, config, saver, resume)
        results = task.finish(trainer.strategy.root_device, folder)
        run_folder.write_metrics(folder, results)
        numbers = {key: value for key, value in results.items() if isinstance(value, int | float)}
        run.log_metrics(numbers, trainer.global_step)
        for path in run_folder.results_in(folder):
            run.log_file(path)
    return _summary(task, results, folder, run)


def _task(config: Config, bf16: bool) -> Task:
    if isinstance(config, DetectorConfig):
        return DetectorTask(config, bf16)
    return ClassifierTask(cast(ClassifierConfig, config), bf16)


def _run_to_resume(config: Config) -> str:
    if not config.output_dir:
        raise AudioanomError("--resume needs output_dir: the folder of the run to continue")
    folder = Path(config.output_dir)
    if (folder / run_folder.METRICS_FILE).exists():
        raise AudioanomError(f"the run in {folder} is finished; there is nothing to resume")
    if not (folder / run_folder.CHECKPOINT_FILE).is_file():
        raise AudioanomError(f"{folder} has no {run_folder.CHECKPOINT_FILE} to resume from")
    about = read_checkpoint(folder / run_folder.CHECKPOINT_FILE)["audioanom"]
    before, now = _flat(about["config"]), _flat(config.stored())
    # config.yaml must stay true. Keys that a later release adds are in no earlier checkpoint.
    for key in sorted(before.keys() | {key for key in now if key.startswith("trainer.")}):
        if before.get(key) != now.get(key):
            raise AudioanomError(
                f"cannot resume with {key}={now.get(key)}: the run has {before.get(key)}; "
                f"use --config {folder / run_folder.CONFIG_FILE}"
            )
    return about["run_id"]


def _train(
    trainer: Trainer, task: Task, config: Config, saver: LastGoodCheckpoint, resume: bool
) -> None:
    trainer.callbacks += [*task.callbacks, LoaderShare(), saver]  # type: ignore[attr-defined]
    checkpoint = saver.path if resume else None
    try:
        # Lightning draws its progress bar on standard output.
        with redirect_stdout(sys.stderr), leaving_cores_for(config.data.workers):
            trainer.fit(task.module, task.data, ckpt_path=checkpoint, weights_only=True)
    except Diverged as error:
        kept = "no epoch had finished"
        if saver.path.exists():
            kept = f"the last good checkpoint is {saver.path}"
        raise AudioanomError(
            f"training stopped: {error}; try a lower optimizer.lr; {kept}"
        ) from error
    except SIGTERMException:  # Lightning would exit with 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except (MisconfigurationException, ValueError) as error:  # keys that do not suit the data
        raise AudioanomError(f"trainer: {first_line(error)}") from error


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _tags(config: Config, folder: Path) -> dict[str, str]:
    return {"data": config.data.name, "run_folder": str(folder.absolute())}


def _facts(trainer: Trainer, task: Task) -> dict[str, Any]:
    return task.facts | {
        "precision": trainer.precision,
        "device": trainer.strategy.root_device.type,
        "weights": sum(weight.numel() for weight in task.module.parameters()),
    }


def _summary(task: Task, results: Metrics, folder: Path, run: TrackedRun) -> str:
    def shown(key: str) -> str:
        return "undefined" if results[key] is None else f"{results[key]:.3f}"

    rows, first = {key: shown(key) for key in task.main_metrics}, task.main_metrics[0]
    if results[first] is None:
        rows[first] += " (the test data is all of one class)"
    elif results[f"{first}_ci_low"] is not None:
        rows[first] += f" (95% interval {shown(f'{first}_ci_low')} to {shown(f'{first}_ci_high')})"
    rows["run folder"] = str(folder)
    rows["MLflow run"] = f"{run.run_id} in {run.store}; browse it with: audioanom ui"
    return "\n".join([run_folder.headline(results), *(f"  {k:16}{v}" for k, v in rows.items())])
