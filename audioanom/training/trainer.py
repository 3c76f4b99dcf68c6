"""Building Lightning's Trainer from the `trainer.*` keys."""

import inspect
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
)
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from pydantic import ConfigDict, TypeAdapter, ValidationError

from audioanom.errors import AudioanomError, first_line, unknown
from audioanom.inference.hardware import chosen_device, is_fast_at_bf16
from audioanom.training.callbacks import ProgressBar
from audioanom.training.checkpoints import WholeFileIO

DEFAULTS: dict[str, Any] = {
    "devices": 1,
    "precision": "auto",
    "max_epochs": 10,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_model_summary": False,
}
# A run needs its own logger and checkpoint, and objects cannot come from a config.
RESERVED = {
    *("self", "logger", "callbacks", "plugins", "enable_checkpointing"),
    *("default_root_dir", "barebones", "model_registry", "use_distributed_sampler"),
}
PRECISIONS = ("auto", "32", "32-true", "16-mixed", "bf16-mixed")


def build_trainer(keys: dict[str, Any]) -> Trainer:
    """A trainer with no logger or checkpoint yet, so that it can fail before a run exists."""
    options = DEFAULTS | _as_launched() | keys
    if (precision := str(options.pop("precision"))) not in PRECISIONS:
        raise unknown("trainer.precision", precision, PRECISIONS)
    _check_types(options)
    device = _device_for(accelerator := options.get("accelerator", "auto"))
    if (
        device.type == "cpu"
        and accelerator in ("auto", "gpu", "cuda")
        and CUDAAccelerator.is_available()
    ):
        options["accelerator"] = "cpu"  # Lightning would take the GPU that torch cannot run on
        if not isinstance(options["devices"], int) or options["devices"] < 1:
            options["devices"] = 1
    if precision == "auto":
        precision = "bf16-mixed" if is_fast_at_bf16(device) else "32"
    _quieten_lightning()
    try:
        return Trainer(
            **options,
            precision=precision,  # type: ignore[arg-type]
            use_distributed_sampler=False,  # the DataModules share out their items
            logger=False,
            enable_checkpointing=False,
            plugins=[WholeFileIO(), *_cluster()],
            callbacks=[ProgressBar(10)] if options.get("enable_progress_bar", True) else [],
        )
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise AudioanomError(f"trainer: {first_line(error)}") from error


@contextmanager
def leaving_cores_for(workers: int) -> Iterator[None]:
    """torch's threads wait for each other, so one that shares a core with a worker stalls all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - workers))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _as_launched() -> dict[str, Any]:
    """The processes that torchrun or srun has started; otherwise each would be a run of its own."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        total, here = int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"])
        return {"devices": here, "num_nodes": total // here}
    if total := int(os.environ.get("SLURM_STEP_NUM_TASKS", 0)):
        nodes = int(os.environ["SLURM_STEP_NUM_NODES"])
        return {"devices": total // nodes, "num_nodes": nodes}
    return {}


def _cluster() -> list[ClusterEnvironment]:
    """Lightning would take any SLURM job for one whose tasks srun has started."""
    if not SLURMEnvironment.detect() or "TORCHELASTIC_RUN_ID" in os.environ:
        return []
    has_tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 0)) > 1
    return [SLURMEnvironment(auto_requeue=False) if has_tasks else LightningEnvironment()]


def _check_types(options: dict[str, Any]) -> None:
    parameters = inspect.signature(Trainer.__init__).parameters
    allowed = parameters.keys() - RESERVED
    for key, value in options.items():
        if key not in allowed:
            raise unknown("key", f"trainer.{key}", (f"trainer.{name}" for name in allowed))
        annotation = parameters[key].annotation
        adapter = TypeAdapter[Any](annotation, config=ConfigDict(arbitrary_types_allowed=True))
        try:
            adapter.validate_python(value, strict=True)
        except ValidationError as error:
            kinds = (e["msg"].removeprefix("Input should be ") for e in error.errors())
            raise AudioanomError(
                f"trainer.{key} must be {' or '.join(kinds)}, not '{value}'"
            ) from error


def _device_for(accelerator: str) -> torch.device:
    if accelerator in ("auto", "gpu", "mps") and MPSAccelerator.is_available():
        return torch.device("mps")
    if accelerator in ("auto", "gpu", "cuda") and CUDAAccelerator.is_available():
        return chosen_device(None)
    return torch.device("cpu")


def _quieten_lightning() -> None:
    """Drop its advertisements, and advice that does not apply here."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in (
        ".*many workers",
        ".*smaller than the logging interval",
        ".*LeafSpec",
        ".*before the epoch ended",
        ".*`srun` command",
    ):
        warnings.filterwarnings("ignore", message)
