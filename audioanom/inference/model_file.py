"""`model.safetensors`: weights, and one JSON document that says how to use them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from audioanom.errors import AudioanomError, first_line, unknown
from audioanom.files import replacing
from audioanom.inference.classifier import Classifier
from audioanom.inference.detector import Detector
from audioanom.inference.fault_classifier import FaultClassifier
from audioanom.inference.hardware import default_device, keep_freed_memory
from audioanom.inference.scorers import SCORERS
from audioanom.inference.settings import ClassifierSettings, DetectorSettings
from audioanom.run_folder import MODEL_FILE

FORMAT_VERSION = 2
METADATA_KEY = "audioanom"
PACKAGED_MODEL = Path(__file__).parents[1] / "models" / "diagnose.safetensors"

Device = str | torch.device | None


def save_model(model: Sequence[Detector] | Classifier, path: Path) -> None:
    """A classifier; or a detector for each scene, all on one network."""
    metadata: dict[str, Any] = {"format_version": FORMAT_VERSION, "threshold": None, "labels": None}
    if isinstance(model, Classifier):
        metadata |= asdict(model.settings) | {"kind": "classifier"}
        tensors = model.network.state_dict(prefix="network.")
    else:
        settings, thresholds = model[0].settings, [detector.threshold for detector in model]
        metadata |= asdict(settings) | {"kind": "detector"}
        metadata["threshold"] = thresholds if settings.scenes else thresholds[0]
        tensors = model[0].scorer.network.state_dict(prefix="network.")
        for prefix, detector in zip(_calibration_prefixes(settings), model, strict=True):
            tensors |= {prefix + name: one for name, one in detector.scorer.calibration.items()}
    # Copies, because safetensors refuses views of one buffer, as a GPU's LSTM weights are.
    tensors = {k: v.to("cpu", copy=True).contiguous() for k, v in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(metadata)}))


def load_model(
    model: Path, device: Device = None, scene: str | None = None
) -> Detector | Classifier:
    """`scene` chooses among those of a detector that learned several."""
    loaded = load_every_scene(model, device)
    scenes = [] if isinstance(loaded, Classifier) else loaded[0].settings.scenes
    if not scenes and scene is not None:
        raise AudioanomError(f"{model} did not learn several scenes, so there is none to choose")
    if isinstance(loaded, Classifier):
        return loaded
    if scenes and scene is None:
        raise AudioanomError(
            f"{model} learned several scenes; choose one (--scene) from: {', '.join(scenes)}"
        )
    if scenes and scene not in scenes:
        raise unknown("scene", scene, scenes)
    return loaded[scenes.index(scene) if scene is not None else 0]


def load_every_scene(model: Path, device: Device = None) -> list[Detector] | Classifier:
    """`model` is a model file, or a run folder that holds one."""
    path, target = model_path(model), torch.device(device or default_device())
    if not path.is_file():
        raise AudioanomError(f"{path}: no such model file")
    keep_freed_memory()
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[METADATA_KEY])
            require_known_version(metadata, path)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("its weights are not finite")
        metadata = _migrated(metadata)
        if metadata["kind"] == "detector":
            return _detectors(metadata, tensors, target)
        settings = ClassifierSettings.from_dict(metadata)
        kind = FaultClassifier if settings.finds_faults else Classifier
        return kind(_network(settings, tensors), settings, target)
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise AudioanomError(
            f"{path} is damaged, or is not an audioanom model: {first_line(error)}"
        ) from error


def model_path(model: Path) -> Path:
    return model / MODEL_FILE if model.is_dir() else model


def require_known_version(stored: dict[str, Any], path: Path) -> None:
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise AudioanomError(
            f"{path} has format version {version}, and this audioanom reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )


def _migrated(metadata: dict[str, Any]) -> dict[str, Any]:
    return metadata | {"scenes": []} if metadata["format_version"] < 2 else metadata


def _calibration_prefixes(settings: DetectorSettings) -> list[str]:
    return [f"calibration.{index}." for index in range(len(settings.scenes))] or ["calibration."]


def _detectors(
    metadata: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
) -> list[Detector]:
    settings = DetectorSettings.from_dict(metadata)
    network, detectors = _network(settings, tensors), []
    thresholds = metadata["threshold"] if settings.scenes else [metadata["threshold"]]
    for scene, prefix in enumerate(_calibration_prefixes(settings)):
        scorer = SCORERS[settings.scoring.method](network, settings, scene, device)
        for name, shape in scorer.calibration_shapes().items():
            if tensors[prefix + name].shape != shape:
                raise ValueError("its calibration does not fit its bands")
            scorer.calibration[name] = tensors[prefix + name].float()
        threshold = thresholds[scene]
        detectors.append(Detector(scorer, None if threshold is None else float(threshold)))
    return detectors


def _network(settings: DetectorSettings | ClassifierSettings, tensors: dict[str, Tensor]) -> Any:
    weights = {
        name.removeprefix("network."): tensor
        for name, tensor in tensors.items()
        if name.startswith("network.")
    }
    unclaimed = sum(tensor.numel() for tensor in weights.values())

    def claim(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        """Stops a small file from making us build a huge network."""
        nonlocal unclaimed
        if (unclaimed := unclaimed - parameter.numel()) < 0:
            raise RuntimeError("too few weights")

    try:
        # Loading must not move the caller's random numbers.
        with register_module_parameter_registration_hook(claim), torch.random.fork_rng(devices=[]):
            network = settings.build_network()
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError("its weights do not fit its network") from error
    return network
