"""A pretrained encoder: read from the hub or a folder by a fit, and from the model file after."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import soxr
import torch
import transformers
from huggingface_hub import snapshot_download
from torch import Tensor, nn

from audioanom.detectors.embedding import MAX_LAYERS
from audioanom.detectors.embedding.architectures import ARCHITECTURES, FEATURE_KEYS
from audioanom.errors import AudioanomError, first_line, require_between, unknown, without_secrets
from audioanom.files import typed_path

FILES = CONFIG, FEATURES, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"


class Encoder(nn.Module):
    """Empty until `fetch` or `load_state_dict`. Its state holds its sizes as well as its weights,
    so a model file needs neither the hub nor the folder again.
    """

    description: Tensor  # JSON, as bytes

    def __init__(self, window_s: float) -> None:
        super().__init__()
        self.window_s = window_s
        self.model: Any = None

    @property
    def sample_rate(self) -> int:
        return self._extractor.sampling_rate

    def forward(self, windows: Tensor, rate: int) -> Tensor:
        """(windows, time) to (windows, channels): the mean of the last layer's tokens."""
        audio = list(windows.numpy())
        if rate != self.sample_rate:
            audio = [soxr.resample(one, rate, self.sample_rate) for one in audio]
        features = self._architecture.features(self.model, self._extractor, audio)
        return self.model(features.to(self.model.device)).last_hidden_state.mean(dim=1).cpu()

    @torch.no_grad()
    def fetch(self, source: str, layers: int | None) -> None:
        transformers.logging.set_verbosity_error()  # it would list the layers that are left out
        transformers.logging.disable_progress_bar()
        try:
            self._read(_folder(source), layers)
        except Exception as error:  # the hub and transformers raise many kinds
            cause = without_secrets(first_line(error))
            raise AudioanomError(f"cannot use model.encoder={source}: {cause}") from error

    @torch.no_grad()
    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        try:
            described = json.loads(state_dict["description"].numpy().tobytes())
            self._describe(**described)
            architecture, sizes = self._architecture, described["sizes"]
            require_between("the number of layers", sizes[architecture.layers_key], 1, MAX_LAYERS)
            with torch.device("meta"):  # so that stated sizes take no memory that the file lacks
                model = architecture.model_class(architecture.config(sizes))
            self.model = architecture.encoder_of(model).eval()
            keys = super().load_state_dict(state_dict, assign=True)
            self._require_working()
        except Exception as error:  # transformers raises many kinds
            raise ValueError(f"its encoder cannot be built: {first_line(error)}") from error
        return keys

    def _read(self, folder: Path, layers: int | None) -> None:
        values, features = (json.loads((folder / name).read_bytes()) for name in (CONFIG, FEATURES))
        if (kind := values.get("model_type")) not in ARCHITECTURES:
            raise unknown("model_type", kind, ARCHITECTURES)
        architecture = ARCHITECTURES[kind]
        sizes = architecture.own_values(values)
        depth = sizes[architecture.layers_key]
        if layers and layers > depth:
            raise AudioanomError(f"it has {depth} layers, and model.layers is {layers}")
        sizes[architecture.layers_key] = layers or (depth + 1) // 2
        model, report = architecture.model_class.from_pretrained(
            folder,
            config=architecture.config(sizes),
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if missing := report["missing_keys"]:  # they would be random
            raise AudioanomError(f"{WEIGHTS} lacks {len(missing)} tensors, such as {min(missing)}")
        encoder, extractor = architecture.encoder_of(model), architecture.extractor(features)
        architecture.shorten(encoder, extractor, round(self.window_s * extractor.sampling_rate))
        self._describe(kind, architecture.own_values(encoder.config.to_dict()), features)
        self.model = encoder.eval()
        self._require_working()

    def _require_working(self) -> None:
        silence = torch.zeros(1, round(self.window_s * self.sample_rate))
        if not self(silence, self.sample_rate).isfinite().all():
            raise AudioanomError("its output is not finite")

    def _describe(self, kind: str, sizes: dict[str, Any], features: dict[str, Any]) -> None:
        self._architecture = ARCHITECTURES[kind]
        self._extractor = self._architecture.extractor(features)
        features = {key: value for key, value in features.items() if key in FEATURE_KEYS}
        text = json.dumps({"kind": kind, "sizes": sizes, "features": features})
        self.register_buffer("description", torch.tensor(list(text.encode()), dtype=torch.uint8))


def _folder(source: str) -> Path:
    if not (folder := typed_path(source)).is_dir():
        try:
            folder = Path(snapshot_download(source, allow_patterns=list(FILES)))
        except Exception as error:  # the hub's client raises many kinds
            raise AudioanomError(
                f"it is no folder, and the hub did not give it: {first_line(error)}"
            ) from error
    for name in FILES:
        if not (folder / name).is_file():
            raise AudioanomError(f"it has no {name}; an encoder is read from {', '.join(FILES)}")
    return folder
