"""`model.safetensors`: weights, and one JSON document that says how to use them."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from audioanom.errors import AudioanomError, first_line
from audioanom.files import replacing
from audioanom.inference.detector import Detector
from audioanom.inference.hardware import default_device
from audioanom.inference.prediction import Prediction
from audioanom.inference.scorer import Calibration
from audioanom.inference.settings import DetectorSettings
from audioanom.nets import build_network
from audioanom.run_folder import MODEL_FILE

FORMAT_VERSION = 1
METADATA_KEY = "audioanom"


def save_detector(detector: Detector, path: Path) -> None:
    tensors = detector.prediction.network.state_dict(prefix="network.") | {
        f"calibration.{name}": torch.from_numpy(values)
        for name, values in vars(detector.calibration).items()
    }
    metadata = {
        "format_version": FORMAT_VERSION,
        "kind": "detector",
        "settings": detector.settings.to_dict(),
        "threshold": None,
        "labels": None,
    }
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(metadata)}))


def load_detector(model: Path, device: str | torch.device | None = None) -> Detector:
    """`model` is a model file, or a run folder that holds one."""
    path = model / MODEL_FILE if model.is_dir() else model
    if not path.is_file():
        raise AudioanomError(f"{path}: no such model file")
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[METADATA_KEY])
            require_known_version(metadata, path)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        settings = DetectorSettings.from_dict(metadata["settings"])
        _check_tensors(tensors, settings)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise AudioanomError(
            f"{path} is damaged, or is not an audioanom model: {first_line(error)}"
        ) from error
    calibration = Calibration(
        tensors.pop("calibration.mean").numpy(), tensors.pop("calibration.whitening").numpy()
    )
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        network = build_network(settings.network)
    network.load_state_dict({k.removeprefix("network."): v for k, v in tensors.items()})
    prediction = Prediction(network, settings, torch.device(device or default_device()))
    return Detector(prediction, calibration)


def require_known_version(stored: dict[str, Any], path: Path) -> None:
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise AudioanomError(
            f"{path} has format version {version}, and this audioanom reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )


def _check_tensors(tensors: dict[str, torch.Tensor], settings: DetectorSettings) -> None:
    with torch.device("meta"):  # a small file cannot make us allocate a huge network
        weights = build_network(settings.network).state_dict(prefix="network.")
    bands = settings.scoring.bands
    shapes = {name: tuple(tensor.shape) for name, tensor in weights.items()}
    shapes |= {"calibration.mean": (bands,), "calibration.whitening": (bands, bands)}
    if shapes != {name: tuple(tensor.shape) for name, tensor in tensors.items()}:
        raise ValueError("its weights do not fit its network")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("its weights are not finite")
