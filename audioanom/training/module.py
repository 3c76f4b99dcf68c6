"""The LightningModules: one for every detector network, and one for every classifier."""

import math
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional as F
from torch.optim.lr_scheduler import ExponentialLR, LambdaLR

from audioanom.audio import mulaw
from audioanom.config import Optimizer
from audioanom.errors import AudioanomError
from audioanom.inference.settings import ClassifierSettings, DetectorSettings
from audioanom.nets import build_network

WARM_UP = 0.05  # of the steps, for the cosine schedule
DECAY_PER_EPOCH = 0.95  # for the exponential one


class Diverged(AudioanomError):
    """The loss or the weights are no longer finite."""


class _Module(LightningModule):
    """The arguments are plain values, so that a checkpoint loads without running code."""

    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__()
        self.save_hyperparameters({"settings": settings, "optimizer": optimizer}, logger=False)
        self.recipe = Optimizer(**optimizer)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.AdamW(  # Adam, when there is no weight decay
            self.parameters(),
            self.recipe.lr,
            weight_decay=self.recipe.weight_decay,
            fused=not self.trainer.gradient_clip_val,  # Lightning cannot clip a fused one
        )
        if self.recipe.schedule == "constant":
            return optimizer
        if self.recipe.schedule == "exponential":
            return [optimizer], [ExponentialLR(optimizer, DECAY_PER_EPOCH)]
        steps = max(1, self.trainer.estimated_stepping_batches)
        if self.trainer.max_epochs == self.trainer.max_steps == -1:
            raise AudioanomError("optimizer.schedule=cosine needs an end: set trainer.max_epochs")

        def factor(step: int) -> float:
            warmed = min(1, (step + 1) / (WARM_UP * steps))
            return warmed * math.cos(math.pi / 2 * step / steps) ** 2

        cosine = LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cosine, "interval": "step"}}

    def _checked_and_logged(self, loss: Tensor, batch_size: int) -> Tensor:
        name = "train/loss" if self.training else "val/loss"
        if not loss.isfinite():
            raise Diverged(f"{name} is {loss.item()} at step {self.global_step}")
        self.log(name, loss, prog_bar=True, batch_size=batch_size, sync_dist=not self.training)
        return loss


class DetectorModule(_Module):
    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__(settings, optimizer)
        self.settings = DetectorSettings.from_dict(settings)
        self.network = build_network(self.settings.network)

    def training_step(self, windows: Tensor) -> Tensor:
        loss = self.network.loss(mulaw.to_codes(windows * self.settings.gain))
        return self._checked_and_logged(loss, len(windows))

    validation_step = training_step


class ClassifierModule(_Module):
    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__(settings, optimizer)
        self.settings = ClassifierSettings.from_dict(settings)
        self.network = build_network(self.settings.network, classes=len(self.settings.labels))

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        clips, labels = batch
        logits = self.network(clips).float()
        self.log(
            "train/accuracy" if self.training else "val/accuracy",
            (logits.argmax(dim=1) == labels).float().mean(),
            prog_bar=not self.training,
            on_step=False,
            on_epoch=True,
            batch_size=len(clips),
            sync_dist=True,
        )
        return self._checked_and_logged(F.cross_entropy(logits, labels), len(clips))

    validation_step = training_step
