"""`last.ckpt`: always whole, and always finite."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from audioanom.errors import AudioanomError
from audioanom.files import replacing
from audioanom.inference.model_file import FORMAT_VERSION, require_known_version
from audioanom.training.modules import Diverged


class WholeFileIO(TorchCheckpointIO):
    """Lightning's own save can destroy the previous checkpoint when it is interrupted."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        torch.save(checkpoint, whole := io.BytesIO())  # it would garble the error of a full disk
        try:
            with replacing(Path(path)) as partial:
                partial.write_bytes(whole.getbuffer())
        except OSError as error:
            raise AudioanomError(
                f"cannot save {path}: {error.strerror}; any earlier checkpoint is still whole"
            ) from error


class LastGoodCheckpoint(Checkpoint):
    """Saves after each epoch and its validation."""

    def __init__(self, path: Path, config: dict[str, Any], run_id: str | None) -> None:
        self.path = path
        self._about = {"format_version": FORMAT_VERSION, "config": config, "run_id": run_id}

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.save(trainer)

    def save(self, trainer: Trainer) -> None:
        if not all(one.isfinite().all() for one in trainer.lightning_module.state_dict().values()):
            raise Diverged(f"the weights are NaN or infinite at step {trainer.global_step}")
        trainer.save_checkpoint(self.path, weights_only=False)  # with the optimizer's state

    def on_save_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["audioanom"] = self._about


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        require_known_version(checkpoint["audioanom"], path)
    except (pickle.UnpicklingError, EOFError, RuntimeError, LookupError, TypeError) as error:
        raise AudioanomError(f"{path} is damaged, or is not an audioanom checkpoint") from error
    return checkpoint
