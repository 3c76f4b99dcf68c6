"""`audioanom fit`: train, calibrate, test and record one detector."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException
from tqdm import tqdm

from audioanom import run_folder
from audioanom.audio.windows import WINDOW_S
from audioanom.config import Config
from audioanom.data.datamodule import SceneDataModule
from audioanom.data.dcase import TEST, VALIDATION
from audioanom.errors import AudioanomError, first_line
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import save_detector
from audioanom.inference.prediction import Prediction
from audioanom.inference.scorer import calibrate
from audioanom.inference.settings import DetectorSettings
from audioanom.training import evaluation
from audioanom.training.checkpoints import LastGoodCheckpoint, read_checkpoint
from audioanom.training.evaluation import Metrics
from audioanom.training.module import DetectorModule, Diverged
from audioanom.training.store import Store
from audioanom.training.tracking import TrackedRun
from audioanom.training.trainer import build_trainer

MIN_STRETCH_S = 0.5  # a shorter one has no background to speak of


def fit(config: Config, config_name: str, resume: bool = False) -> str:
    """Returns the closing summary."""
    trainer = build_trainer(config.trainer)
    run_id = _run_to_resume(config) if resume else None
    if config.output_dir and not resume and trainer.is_global_zero:
        run_folder.require_unused(Path(config.output_dir))
    data = SceneDataModule(config.data, config.audio.sample_rate, config.seed)
    seed_everything(config.seed, workers=True, verbose=False)
    settings = _settings(config, data, trainer)
    module = DetectorModule(settings.to_dict(), config.optimizer.lr, config.optimizer.schedule)

    if not trainer.is_global_zero:  # the first rank alone writes, tracks and tests
        checkpoint = Path(config.output_dir or "", run_folder.CHECKPOINT_FILE)
        _train(trainer, module, data, LastGoodCheckpoint(checkpoint, {}, None), resume)
        return ""

    run = TrackedRun(Store())
    if resume:
        folder = Path(str(config.output_dir))
    else:
        folder = run_folder.claim(config.output_dir, config_name, config.to_yaml())
    if settings.synthetic:
        print(evaluation.SYNTHETIC_NOTICE, file=sys.stderr)
    tags = {"data": config.data.root or "synthetic", "run_folder": str(folder.absolute())}
    name = f"{settings.network.name}-{settings.scene}" + "-synthetic" * settings.synthetic
    with run.running(name, tags, run_id):
        run.log_hyperparams(_flat(config.stored()) | _facts(trainer, module, data))
        run.log_file(folder / run_folder.CONFIG_FILE)
        trainer.logger = run
        saver = LastGoodCheckpoint(folder / run_folder.CHECKPOINT_FILE, config.stored(), run.run_id)
        _train(trainer, module, data, saver, resume)
        detector = _calibrated(module, data, trainer.strategy.root_device)
        save_detector(detector, folder / run_folder.MODEL_FILE)
        results = _test(detector, data, config, folder)
        numbers = {key: value for key, value in results.items() if isinstance(value, int | float)}
        run.log_metrics(numbers, trainer.global_step)
        for file in run_folder.RESULT_FILES:
            run.log_file(folder / file)
    return _summary(results, folder, run)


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
    # Keys that a later release adds are in no earlier checkpoint, and config.yaml must stay true.
    for key in sorted(before.keys() | {key for key in now if key.startswith("trainer.")}):
        if before.get(key) != now.get(key):
            raise AudioanomError(
                f"cannot resume with {key}={now.get(key)}: the run has {before.get(key)}; "
                f"use --config {folder / run_folder.CONFIG_FILE}"
            )
    return about["run_id"]


def _settings(config: Config, data: SceneDataModule, trainer: Trainer) -> DetectorSettings:
    if not (rms := data.train_windows.typical_rms()):
        raise AudioanomError(f"the training audio of scene '{config.data.scene}' is silent")
    return DetectorSettings(
        network=config.model,
        sample_rate=config.audio.sample_rate,
        gain=config.audio.target_rms / rms if config.audio.target_rms else 1.0,
        scoring=config.scoring,
        bf16=trainer.precision == "bf16-mixed",
        scene=config.data.scene,
        synthetic=not config.data.root,
    )


def _train(
    trainer: Trainer,
    module: DetectorModule,
    data: SceneDataModule,
    saver: LastGoodCheckpoint,
    resume: bool,
) -> None:
    trainer.callbacks.append(saver)  # type: ignore[attr-defined]
    try:
        with redirect_stdout(sys.stderr):  # Lightning draws its progress bar on standard output
            trainer.fit(module, data, ckpt_path=saver.path if resume else None, weights_only=True)
    except Diverged as error:
        kept = "no epoch had finished"
        if saver.path.exists():
            kept = f"the last good checkpoint is {saver.path}"
        raise AudioanomError(
            f"training stopped: {error}; try a lower optimizer.lr; {kept}"
        ) from error
    except SIGTERMException:  # Lightning would exit with 0
        raise SystemExit(128 + signal.SIGTERM) from None
    except MisconfigurationException as error:
        raise AudioanomError(f"trainer: {first_line(error)}") from error


def _calibrated(module: DetectorModule, data: SceneDataModule, device: torch.device) -> Detector:
    prediction = Prediction(module.network, module.settings, device)
    runs = [
        (one, run) for one, run in data.train_windows.runs if len(run) * WINDOW_S > MIN_STRETCH_S
    ]
    stretches = (one.blocks(run) for one, run in tqdm(runs, "Calibrating", leave=False))
    return Detector(prediction, calibrate(prediction, stretches))


def _test(detector: Detector, data: SceneDataModule, config: Config, folder: Path) -> Metrics:
    validated = evaluation.score_recordings(detector, data.recordings[VALIDATION], "Validating")
    tested = evaluation.score_recordings(detector, data.recordings[TEST], "Testing")
    results = (
        evaluation.describe(detector, config.data, config.data.scene)
        | evaluation.measure(tested, "test", config.seed)
        | evaluation.measure(validated, "val", config.seed)
    )
    evaluation.draw(tested, results, folder)
    run_folder.write_metrics(folder, results)
    return results


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _facts(trainer: Trainer, module: DetectorModule, data: SceneDataModule) -> dict[str, Any]:
    return {
        "precision": trainer.precision,
        "device": trainer.strategy.root_device.type,
        "weights": sum(weight.numel() for weight in module.parameters()),
        "training_windows": len(data.train_windows),
    }


def _summary(results: Metrics, folder: Path, run: TrackedRun) -> str:
    def shown(key: str) -> str:
        return "undefined" if results[key] is None else f"{results[key]:.3f}"

    note = f"95% interval {shown('test/auc_ci_low')} to {shown('test/auc_ci_high')}"
    if results["test/auc"] is None:
        note = "the test windows are all of one class"
    return (
        f"{evaluation.headline(results)}\n"
        f"  test/auc        {shown('test/auc')} ({note})\n"
        f"  test/auc_paper  {shown('test/auc_paper')}\n"
        f"  run folder      {folder}\n"
        f"  MLflow run      {run.run_id} in {run.store}; browse it with: audioanom ui"
    )
