"""An epoch of TCAN beside a plain loop: tsaug for each clip, Conv1d and explicit attention."""

import time
from pathlib import Path

import numpy as np
import soundfile
import torch
from lightning import Callback
from timing import row, shown
from torch import nn
from torch.nn import functional as F
from torchaudio.transforms import MelSpectrogram

from audioanom.classifiers.distortions.simulation import AUGMENTERS
from audioanom.config.loading import find_config, load_config
from audioanom.data.synthetic.speech import write_speech
from audioanom.training.tasks.distortions import DistortionTask
from audioanom.training.trainer import build_trainer, leaving_cores_for

EPOCHS = 3


class PlainTCAN(nn.Module):
    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        self.mel = MelSpectrogram(16000, 512, hop_length=256, n_mels=40, center=False)
        self.input = nn.Sequential(nn.BatchNorm1d(40, affine=False), nn.Conv1d(40, channels, 1))
        self.convs = nn.ModuleList(
            nn.Conv1d(channels, channels, 6, dilation=2**n) for n in range(4)
        )
        self.ghks = nn.ModuleList(nn.Conv1d(channels, 3 * channels, 1) for _ in self.convs)
        self.head = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, 5))

    def forward(self, audio: torch.Tensor) -> torch.Tensor:
        signal = self.input((self.mel(audio) + 1e-6).log())
        for conv, ghk in zip(self.convs, self.ghks, strict=True):
            signal = conv(F.pad(signal, (5 * conv.dilation[0], 0))).relu()
            g, h, k = ghk(signal).chunk(3, dim=1)
            signal = k @ (g.mT @ h).softmax(dim=1) + signal
        return self.head(signal.mean(dim=2))


def plain_epoch(utterances: list[np.ndarray], network: nn.Module, optimizer) -> None:
    rng, augmenters = np.random.default_rng(), [*AUGMENTERS.values()]
    for batch in np.array_split(rng.permutation(len(utterances)), -(-len(utterances) // 32)):
        clips, labels = [], rng.integers(5, size=len(batch))
        for number, label in zip(batch, labels, strict=True):
            clean = utterances[number][rng.integers(16000) :][:32000]
            term = augmenters[label](seed=int(rng.integers(2**32))).augment(clean)
            clips.append(clean + term * 10 ** (-25 / 20) * clean.std() / term.std())
        logits = network(torch.tensor(np.stack(clips), dtype=torch.float32))
        optimizer.zero_grad()
        F.cross_entropy(logits, torch.from_numpy(labels)).backward()
        optimizer.step()


class TakingTurns(Callback):
    """Runs the plain loop between Lightning's epochs."""

    def __init__(self, plain) -> None:
        self._plain, self._threads, self.ours, self.theirs = plain, torch.get_num_threads(), [], []

    def on_train_epoch_start(self, *_) -> None:
        self._start = time.perf_counter()

    def on_train_epoch_end(self, *_) -> None:
        self.ours.append(time.perf_counter() - self._start)
        threads, start = torch.get_num_threads(), time.perf_counter()
        torch.set_num_threads(self._threads)
        with torch.autocast("cpu", enabled=False):
            self._plain()
        self.theirs.append(time.perf_counter() - start)
        torch.set_num_threads(threads)


def epochs(float32: bool) -> None:
    write_speech(root := Path("speech"), speakers=50, utterances_each=28)
    keys = [f"data.root={root}", "data.cache_dir=speech-cache", "data.resampled_share=0"]
    keys += [f"trainer.max_epochs={1 + EPOCHS}", "trainer.limit_val_batches=0"]
    keys += ["trainer.accelerator=cpu", "trainer.enable_progress_bar=false"]
    keys += [f"trainer.precision={32 if float32 else 'auto'}"]
    config = load_config(find_config("tcan_timit"), keys)
    trainer = build_trainer(config.trainer)
    task, network = DistortionTask(config, trainer.precision == "bf16-mixed"), PlainTCAN()
    speech = task.data.clips["train"].speech
    utterances = [soundfile.read(one.utterance.path, dtype="float32")[0] for one in speech]
    optimizer = torch.optim.Adam(network.parameters())
    trainer.callbacks.append(
        turns := TakingTurns(lambda: plain_epoch(utterances, network, optimizer))
    )
    with leaving_cores_for(config.data.workers):
        trainer.fit(task.module, task.data)
    ours, theirs = (np.median(times[1:]) for times in (turns.ours, turns.theirs))
    work = f"TCAN, an epoch of {len(speech):,} clips"
    row(work, shown(ours), "A plain loop", shown(theirs), f"{theirs / ours:.2f}× as fast")
