"""The LightningModule that trains every detector network."""

import math
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from audioanom.audio import mulaw
from audioanom.errors import AudioanomError
from audioanom.inference.settings import DetectorSettings
from audioanom.nets import build_network

WARM_UP = 0.05  # of the steps


class Diverged(AudioanomError):
    """The loss or the weights are no longer finite."""


class DetectorModule(LightningModule):
    """The arguments are plain values, so that a checkpoint loads without running code."""

    def __init__(self, settings: dict[str, Any], lr: float, schedule: str) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.settings = DetectorSettings.from_dict(settings)
        self.network = build_network(self.settings.network)
        self.lr, self.schedule = lr, schedule

    def training_step(self, windows: Tensor) -> Tensor:
        loss = self._loss(windows, "training")
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def validation_step(self, windows: Tensor) -> None:
        loss = self._loss(windows, "validation")
        self.log("val/loss", loss, prog_bar=True, batch_size=len(windows), sync_dist=True)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # Lightning cannot clip a fused optimizer's gradients in mixed precision.
        fused = not self.trainer.gradient_clip_val
        optimizer = torch.optim.Adam(self.parameters(), self.lr, fused=fused)
        if self.schedule == "constant":
            return optimizer
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            raise AudioanomError("optimizer.schedule=cosine needs an end: set trainer.max_epochs")

        def factor(step: int) -> float:
            return (
                min(1, (step + 1) / (WARM_UP * steps)) * math.cos(math.pi / 2 * step / steps) ** 2
            )

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def _loss(self, windows: Tensor, phase: str) -> Tensor:
        loss = self.network.loss(mulaw.to_codes(windows * self.settings.gain))
        if not loss.isfinite():
            raise Diverged(
                f"the {phase} loss is {loss.item()} (not finite) at step {self.global_step}"
            )
        return loss
