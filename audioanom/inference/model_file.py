"""The format of `model.safetensors`: named tensors, and one JSON document that describes them."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from audioanom.errors import AudioanomError
from audioanom.files import replacing

FORMAT_VERSION = 5
METADATA_KEY = "audioanom"


def write_model_file(path: Path, metadata: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    document = json.dumps({"format_version": FORMAT_VERSION} | metadata)
    # Copies, because safetensors refuses views of one buffer, as a GPU's LSTM weights are.
    tensors = {name: one.to("cpu", copy=True).contiguous() for name, one in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: document}))


def read_model_file(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The metadata, migrated to the current format, and the tensors."""
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {})[METADATA_KEY])
            require_known_version(metadata, path)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(str(error)) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("its weights are not finite")
    if metadata["format_version"] < 2:
        metadata["scenes"] = []
    if metadata["format_version"] < 3:
        metadata |= {"channel": None, "training_files": []}
    return metadata, tensors


def with_prefix(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, named without it."""
    return {k.removeprefix(prefix): one for k, one in tensors.items() if k.startswith(prefix)}


def require_known_version(stored: dict[str, Any], path: Path) -> None:
    if (version := stored["format_version"]) > FORMAT_VERSION:
        raise AudioanomError(
            f"{path} has format version {version}, and this audioanom reads up to "
            f"{FORMAT_VERSION}: upgrade it"
        )
