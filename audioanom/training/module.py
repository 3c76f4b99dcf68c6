"""The LightningModules: for detectors, for the paper's distortions and for real-world faults."""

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
from audioanom.nets.compiled import CompiledOnFirstUse, is_worth_compiling
from audioanom.nets.predictor import Predictor
from audioanom.training.muon import Muon

WARM_UP = 0.05  # of the steps, for the cosine schedule
GPU_CHECK_EVERY = 50  # steps
DECAY_PER_EPOCH = 0.95  # for the exponential one


class Diverged(AudioanomError):
    """The loss or the weights are no longer finite."""


def _counted(items: int) -> Any:
    """Lightning averages the ranks' counts, and would round down an integer's mean."""
    return float(items)


class _Module(LightningModule):
    """The arguments are plain values, so that a checkpoint loads without running code."""

    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__()
        self.save_hyperparameters({"settings": settings, "optimizer": optimizer}, logger=False)
        self.recipe = Optimizer(**optimizer)

    def _optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(  # Adam, when there is no weight decay
            self.parameters(),
            self.recipe.lr,
            weight_decay=self.recipe.weight_decay,
            fused=not self.trainer.gradient_clip_val,  # Lightning cannot clip a fused one
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = self._optimizer()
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

    def on_train_epoch_end(self) -> None:
        # Reading them reduces them over the ranks. The progress bar has done so on the first
        # rank alone, which waits there for the others.
        _ = self.trainer.callback_metrics

    def _checked_and_logged(self, loss: Tensor, batch_size: int) -> Tensor:
        name = "train/loss" if self.training else "val/loss"
        # Reading the loss makes the CPU wait for a GPU, instead of preparing the next step.
        is_due = loss.is_cpu or self.global_step % GPU_CHECK_EVERY == 0
        # One rank must not stop alone: with several, the next checkpoint notices in all.
        if is_due and self.trainer.world_size == 1 and not loss.isfinite():
            raise Diverged(f"{name} is {loss.item()} at step {self.global_step}")
        self.log(name, loss, batch_size=_counted(batch_size), sync_dist=not self.training)
        return loss


class DetectorModule(_Module):
    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__(settings, optimizer)
        self.settings = DetectorSettings.from_dict(settings)
        self.network = self.settings.build_network()
        self._compiled_loss = CompiledOnFirstUse(self.network.loss)
        self._compiled_batch_size = 0

    def on_train_start(self) -> None:
        batch_size = getattr(self.trainer.train_dataloader, "batch_size", 0)
        steps = self.trainer.estimated_stepping_batches
        if is_worth_compiling(self.settings.network, self.device, steps, batch_size):
            self._compiled_batch_size = batch_size

    def training_step(self, batch: list[Tensor]) -> Tensor:
        """A batch is the network's input, each item's scene, and any targets."""
        inputs, *rest = batch
        if isinstance(self.network, Predictor):
            inputs = mulaw.to_codes(inputs * self.settings.gain)
        is_compiled = self.training and len(inputs) == self._compiled_batch_size
        loss = (self._compiled_loss if is_compiled else self.network.loss)(inputs, *rest)
        return self._checked_and_logged(loss, len(inputs))

    validation_step = training_step


class ClassifierModule(_Module):
    def __init__(self, settings: dict[str, Any], optimizer: dict[str, Any]) -> None:
        super().__init__(settings, optimizer)
        self.settings = ClassifierSettings.from_dict(settings)
        self.network = self.settings.build_network()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        clips, labels = batch
        logits = self.network(clips).float()
        self.log(
            "train/accuracy" if self.training else "val/accuracy",
            (logits.argmax(dim=1) == labels).float().mean(),
            on_step=False,
            on_epoch=True,
            batch_size=_counted(len(clips)),
            sync_dist=True,
        )
        return self._checked_and_logged(F.cross_entropy(logits, labels), len(clips))

    validation_step = training_step


class FaultModule(ClassifierModule):
    def _optimizer(self) -> torch.optim.Optimizer:
        return Muon(self, self.recipe.lr, self.recipe.weight_decay)

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        clips, present = batch
        loss = F.binary_cross_entropy_with_logits(self.network(clips).float(), present)
        return self._checked_and_logged(loss, len(clips))

    validation_step = training_step
