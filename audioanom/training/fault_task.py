"""Fitting and calibrating a classifier of real-world faults."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from lightning import Callback
from torch import Tensor
from torch.nn import functional as F

from audioanom.audio.faults import LABELS
from audioanom.config import FaultConfig
from audioanom.data.fault_datamodule import FaultDataModule
from audioanom.inference.fault_classifier import FaultClassifier
from audioanom.inference.model_file import save_model
from audioanom.run_folder import MODEL_FILE, Metrics
from audioanom.training.fault_testing import logits_and_truth, measure, run_test
from audioanom.training.module import FaultModule

CLEAN_WEIGHT = 10.0  # a quarter of the clips are clean, and we expect three quarters of real audio
PRIOR_WEIGHT = 2.0  # in clips: it keeps a small validation set from giving extreme scales


class FaultTask:
    main_metrics: Sequence[str] = ("test/macro_f1", "test/clean_flagged", "val/macro_f1")
    callbacks: Sequence[Callback] = ()

    def __init__(self, config: FaultConfig, bf16: bool) -> None:
        self.config = config
        self.data = FaultDataModule(config.data, config.seed)
        if not config.data.backgrounds:
            print("No data.backgrounds: all noise is generated, or babble.", file=sys.stderr)
        settings = config.settings(LABELS, bf16)
        self.module = FaultModule(asdict(settings), asdict(config.optimizer))
        self.run_name = config.model.name
        self.facts: dict[str, object] = {}
        for split, clips in self.data.clips.items():
            self.facts[f"{split}_utterances"] = len(clips.speech)
            self.facts[f"{split}_backgrounds"] = len(clips.backgrounds)

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        classifier = FaultClassifier(self.module.network, self.module.settings, device)
        clips, seed, output = self.data.clips, self.config.seed, self.module.network.output
        logits, truth = logits_and_truth(classifier, clips["val"], "Calibrating")
        scale, shift = platt_scaling(logits, truth)
        with torch.no_grad():  # in the last layer, so that an ONNX export is calibrated too
            output.weight.mul_(scale[:, None].to(device))
            output.bias.mul_(scale.to(device)).add_(shift.to(device))
        save_model(classifier, folder / MODEL_FILE)
        validated = measure(scale * logits + shift, truth, clips["val"], "val", seed)
        return run_test(classifier, clips["test"], seed, folder) | validated


def platt_scaling(logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """For each label, the scale and shift of its logits that fit `truth` best."""
    weights = 1 + (CLEAN_WEIGHT - 1) * truth[:, :1]
    log_scale, shift = change = [torch.zeros(logits.shape[1], requires_grad=True) for _ in range(2)]
    optimizer = torch.optim.LBFGS(change, max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        misfit = F.binary_cross_entropy_with_logits(
            log_scale.exp() * logits + shift, truth, weights, reduction="sum"
        )
        total = misfit + PRIOR_WEIGHT * (log_scale.square() + shift.square()).sum()
        total.backward()
        return total

    optimizer.step(loss)
    return log_scale.detach().exp(), shift.detach()
