"""Training throughput of every model in every precision on one GPU: `make benchmark-gpu`.

It times Lightning's loop over the real loaders, on the built-in synthetic audio. "Busy" is the
share of that time in which the GPU ran a kernel, as NVIDIA's driver reports it.
"""

import argparse
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer

from audioanom.config.data import Data
from audioanom.config.loading import find_config, load_config
from audioanom.config.schema import DetectionRunConfig
from audioanom.data.cache import built_once
from audioanom.data.synthetic.speech import write_speech
from audioanom.training.tasks import task_class
from audioanom.training.trainer import build_trainer

PRECISIONS = ("32", "16-mixed", "bf16-mixed")
WARM_UP_STEPS = 12
WORKERS = "data.workers=8"
MODELS = {
    "paper/wavenet": [],
    "paper/cae": [],
    "wavenet_beach": [],
    "cae_beach": [],
    "monitor_beach": [WORKERS],
    "monitor_beach model.name=dcase_ae": [],
    "diagnose_timit": [WORKERS],
    **{f"paper/{name}": [WORKERS] for name in ("tcan", "tcn_parallel", "tcn", "cnn", "lstm_att")},
}


class Stopwatch(Callback):
    def __init__(self, seconds: float) -> None:
        self._seconds, self._items, self._busy = seconds, 0, [0]

    def on_train_batch_end(self, trainer: Trainer, _: Any, __: Any, batch: Any, index: int) -> None:
        if trainer.global_step <= WARM_UP_STEPS:
            torch.cuda.synchronize()
            self._start, self._items, self._busy = time.perf_counter(), 0, []
            return
        self._items += len(batch[0])
        if trainer.global_step % 5 == 0:
            self._busy.append(torch.cuda.utilization())
        trainer.should_stop = time.perf_counter() - self._start > self._seconds

    def on_train_end(self, *_: Any) -> None:
        torch.cuda.synchronize()
        rate = self._items / (time.perf_counter() - self._start)
        settled = self._busy[len(self._busy) // 3 :]  # the driver's figure lags
        self.result = f"{rate:,.0f} ({statistics.mean(settled or [0]):.0f}%)"


def measure(words: list[str], precision: str, seconds: float, speech: Path) -> str:
    keys = [
        f"trainer.precision={precision}",
        "trainer.max_epochs=1000",
        "trainer.limit_val_batches=0",
    ]
    config: Any = load_config(find_config(words[0]), [*words[1:], *keys])
    if not isinstance(config, DetectionRunConfig):
        config.data.root = str(speech)
    task = task_class(config.model)(config, False)
    trainer = build_trainer(config.trainer | {"accelerator": "gpu", "enable_progress_bar": False})
    trainer.callbacks.append(stopwatch := Stopwatch(seconds))
    trainer.fit(task.module, task.data)
    return stopwatch.result


def write_long_epochs(root: Path) -> None:
    """Copies of a few utterances, since a loader's workers start afresh at every epoch."""
    write_speech(root / "0", speakers=1, utterances_each=40)
    for speaker in range(1, 50):
        shutil.copytree(root / "0", root / str(speaker))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2.5, help="of each measurement")
    parser.add_argument("--configs", nargs="+", default=MODELS, choices=MODELS, metavar="CONFIG")
    parser.add_argument("--precisions", nargs="+", default=PRECISIONS, choices=PRECISIONS)
    args = parser.parse_args()
    speech = built_once(Data().cache / "benchmark-speech", write_long_epochs)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: items a second (GPU busy)\n")
    print("| Config |", " | ".join(args.precisions), "|\n|---|" + "---|" * len(args.precisions))
    for name in args.configs:
        words = [*name.split(), *MODELS[name]]
        results = [measure(words, one, args.seconds, speech) for one in args.precisions]
        print(f"| `{' '.join(words)}` |", " | ".join(results), "|", flush=True)


if __name__ == "__main__":
    main()
