"""`model.safetensors`: weights, and one JSON document that says how to use them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from audioanom.errors import AudioanomError, first_line
from audioanom.files import replacing
from audioanom.inference.classifier import Classifier
from audioanom.inference.detector import Detector
from audioanom.inference.hardware import default_device
from audioanom.inference.prediction import Prediction
from audioanom.inference.scorer import Calibration
from audioanom.inference.settings import ClassifierSettings, DetectorSettings
from audioanom.nets import Sizes, build_network
from audioanom.run_folder import MODEL_FILE

FORMAT_VERSION = 1
METADATA_KEY = "audioanom"


def save_model(model: Detector | Classifier, path: Path) -> None:
    metadata = {"format_version": FORMAT_VERSION, "threshold": None, "labels": None}
    metadata |= asdict(model.settings)
    if isinstance(model, Detector):
        kind, tensors = "detector", model.prediction.network.state_dict(prefix="network.")
        for name, values in vars(model.calibration).items():
            tensors[f"calibration.{name}"] = torch.from_numpy(values)
    else:
        kind, tensors = "classifier", model.network.state_dict(prefix="network.")
    # Copies, because safetensors refuses views of one buffer, as a GPU's LSTM weights are.
    tensors = {k: v.to("cpu", copy=True).contiguous() for k, v in tensors.items()}
    document = json.dumps(metadata | {"kind": kind})
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: document}))


def load_model(model: Path, device: str | torch.device | None = None) -> Detector | Classifier:
    """`model` is a model file, or a run folder that holds one."""
    path = model / MODEL_FILE if model.is_dir() else model
    if not path.is_file():
        raise AudioanomError(f"{path}: no such model file")
    target = torch.device(device or default_device())
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[METADATA_KEY])
            require_known_version(metadata, path)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("its weights are not finite")
        load = {"detector": _detector, "classifier": _classifier}[metadata["kind"]]
        return load(metadata, tensors, target)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise AudioanomError(
            f"{path} is damaged, or is not an audioanom model: {first_line(error)}"
        ) from error


def require_known_version(stored: dict[str, Any], path: Path) -> None:
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise AudioanomError(
            f"{path} has format version {version}, and this audioanom reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )


def _detector(
    metadata: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
) -> Detector | Classifier:
    settings = DetectorSettings.from_dict(metadata)
    mean, whitening = (tensors.pop(f"calibration.{n}").numpy() for n in ("mean", "whitening"))
    bands = settings.scoring.bands
    if (mean.shape, whitening.shape) != ((bands,), (bands, bands)):
        raise ValueError("its calibration does not fit its bands")
    prediction = Prediction(_network(settings.network, tensors), settings, device)
    return Detector(prediction, Calibration(mean, whitening))


def _classifier(
    metadata: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
) -> Detector | Classifier:
    settings = ClassifierSettings.from_dict(metadata)
    network = _network(settings.network, tensors, classes=len(settings.labels))
    return Classifier(network, settings, device)


def _network(sizes: Sizes, tensors: dict[str, Tensor], **extra: int) -> Any:
    weights = {name.removeprefix("network."): tensor for name, tensor in tensors.items()}
    unclaimed = sum(tensor.numel() for tensor in weights.values())

    def claim(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        """Stops a small file from making us build a huge network."""
        nonlocal unclaimed
        if (unclaimed := unclaimed - parameter.numel()) < 0:
            raise RuntimeError("too few weights")

    try:
        # Loading must not move the caller's random numbers.
        with register_module_parameter_registration_hook(claim), torch.random.fork_rng(devices=[]):
            network = build_network(sizes, **extra)
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError("its weights do not fit its network") from error
    return network
