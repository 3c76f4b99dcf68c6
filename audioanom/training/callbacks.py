"""Around a training run: its best weights, random numbers, waits for data, and progress."""

import time
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar


class BestWeights(Callback):
    """Ends training with the weights of the highest `metric`. They travel in the checkpoint."""

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._best: dict[str, Any] = {}

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        value = trainer.callback_metrics[self._metric].item()
        if not trainer.sanity_checking and value >= self._best.get("value", value):
            weights = {k: v.to("cpu", copy=True) for k, v in module.state_dict().items()}
            self._best = {"value": value, "weights": weights}

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self._best:
            module.load_state_dict(self._best["weights"])

    def state_dict(self) -> dict[str, Any]:
        return self._best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best = state_dict


class SeedEachBatch(Callback):
    """Seeds torch from the batch's position, so that a resumed run repeats the same dropout."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, index: int
    ) -> None:
        seed = hash((self._seed, trainer.current_epoch, index, trainer.global_rank))
        torch.default_generator.manual_seed(seed)  # torch.manual_seed is far slower
        if module.on_gpu:
            torch.cuda.manual_seed(seed)


class LoaderShare(Callback):
    """Logs the share of each epoch's training time that falls between batches."""

    def on_train_epoch_start(self, *_: Any) -> None:
        self._started = self._last_ended = time.perf_counter()
        self._waited = 0.0

    def on_train_start(self, *_: Any) -> None:
        self.on_train_epoch_start()  # a resumed epoch does not start again

    def on_train_batch_start(self, *_: Any) -> None:
        self._waited += time.perf_counter() - self._last_ended

    def on_train_batch_end(self, *_: Any) -> None:
        self._last_ended = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        share = self._waited / ((self._last_ended - self._started) or 1)
        module.log("train/loader_share", share, sync_dist=True)


class ProgressBar(TQDMProgressBar):
    """Reads the metrics only as it draws. With prog_bar=True, every step would wait for the GPU."""

    def get_metrics(self, trainer: Trainer, module: LightningModule) -> dict[str, Any]:
        logged = trainer.callback_metrics
        shown = ("train/loss", "val/loss", "val/accuracy")
        return {key: logged[key].item() for key in shown if key in logged}
