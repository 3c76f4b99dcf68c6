"""SIGTERM and Ctrl-C: all ranks agree to stop, save, and exit with 128 plus the signal.

Lightning's own handling saves nothing, exits with 0, and hangs when every rank is signalled.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from audioanom.training.checkpoints import LastGoodCheckpoint

VALIDATION_GRACE_S = 3  # a validation may run on for this long, to save at the end of the epoch


class Stopped(SystemExit):
    def __init__(self, number: int) -> None:
        super().__init__(128 + number)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Turns SIGTERM into an exception, so that the run is recorded as killed."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # launchers repeat it
        raise Stopped(number)

    if not _can_handle_signals():
        yield
        return
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class SaveAndStop(Checkpoint):
    """It subclasses Checkpoint because Lightning runs those last. List it after `saver`."""

    def __init__(self, saver: LastGoodCheckpoint) -> None:
        self._saver = saver
        self.received = 0

    def on_train_start(self, *_: Any) -> None:
        # Now, to replace Lightning's handlers; it restores the earlier ones itself.
        for number in (signal.SIGTERM, signal.SIGINT) if _can_handle_signals() else ():
            signal.signal(number, self._note)

    def _note(self, number: int, _: object) -> None:
        if number == self.received == signal.SIGINT:
            raise Stopped(number)  # a second Ctrl-C does not wait
        self.received = self.received or number

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        has_stepped = (index + 1) % trainer.accumulate_grad_batches == 0
        if has_stepped and index + 1 < trainer.num_training_batches:
            self._stop_if_any(trainer, self.received)

    def on_validation_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._validating_since = time.monotonic()
        batches = 0 if trainer.sanity_checking else int(sum(trainer.num_val_batches))
        self._batches_of_every_rank = -_max_over_ranks(trainer, -batches)

    def on_validation_batch_start(
        self, trainer: Trainer, module: LightningModule, batch: Any, index: int, *_: int
    ) -> None:
        if index < self._batches_of_every_rank:
            is_long = time.monotonic() - self._validating_since > VALIDATION_GRACE_S
            self._stop_if_any(trainer, self.received * is_long)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if number := _max_over_ranks(trainer, self.received):
            raise Stopped(number)  # the saver has just saved

    def _stop_if_any(self, trainer: Trainer, own: int) -> None:
        if number := _max_over_ranks(trainer, own):
            self._saver.save(trainer)
            raise Stopped(number)


def _can_handle_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


def _max_over_ranks(trainer: Trainer, value: int) -> int:
    if trainer.world_size == 1:
        return value
    own = torch.tensor(value, device=trainer.strategy.root_device)
    return int(trainer.strategy.reduce(own, reduce_op="max"))
