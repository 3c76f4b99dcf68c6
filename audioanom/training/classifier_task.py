"""Fitting a classifier of distortions."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from lightning import Callback

from audioanom.audio.distortions import LABELS
from audioanom.config import ClassifierConfig
from audioanom.data.speech_datamodule import SpeechDataModule
from audioanom.inference.classifier import Classifier
from audioanom.inference.model_file import save_model
from audioanom.nets.filter_banks import FilterBanks
from audioanom.run_folder import MODEL_FILE, Metrics
from audioanom.training.callbacks import BestWeights
from audioanom.training.classifier_testing import measure, predict, run_test, snr_text
from audioanom.training.module import ClassifierModule


class ClassifierTask:
    main_metrics: Sequence[str] = ("test/accuracy", "val/accuracy")

    def __init__(self, config: ClassifierConfig, bf16: bool) -> None:
        self.config = config
        settings = config.settings(LABELS, bf16)
        self.module = ClassifierModule(asdict(settings), asdict(config.optimizer))
        as_bands = any(isinstance(part, FilterBanks) for part in self.module.modules())
        self.data = SpeechDataModule(config.data, config.seed, as_bands)
        self.callbacks: Sequence[Callback] = [BestWeights("val/accuracy")]
        self.run_name = f"{config.model.name}-{config.data.mixing}-{snr_text(config.data)}dB"
        self.facts = {f"{k}_utterances": len(v.speech) for k, v in self.data.clips.items()}

    def finish(self, device: torch.device, folder: Path) -> Metrics:
        classifier = Classifier(self.module.network, self.module.settings, device)
        save_model(classifier, folder / MODEL_FILE)
        clips, seed = self.data.clips, self.config.seed
        validated = measure(
            predict(classifier, clips["val"], "Validating"), clips["val"], "val", seed
        )
        return run_test(classifier, clips["test"], seed, folder) | validated
