"""The kinds of encoder that can be used, and how each is cut down to a short window."""

from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.errors import AudioanomError

# The only keys read from a feature extractor's settings. Dither is left out, since it is random.
FEATURE_KEYS = {
    *("sampling_rate", "feature_size", "num_mel_bins", "n_fft", "hop_length"),
    *("do_normalize", "mean", "std"),
}


class Architecture:
    """One that takes a waveform of any length, as wav2vec 2.0 does."""

    extractor_class = "Wav2Vec2FeatureExtractor"
    layers_key = "num_hidden_layers"
    unused_parts: ClassVar[dict[str, Any]] = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}

    def __init__(self, model_class: str) -> None:
        self._model_class = model_class

    @property
    def model_class(self) -> Any:
        return getattr(transformers, self._model_class)

    def own_values(self, values: dict[str, Any]) -> dict[str, Any]:
        """The sizes of this architecture. The keys that all models share are left out, since some
        name code to fetch and run: `auto_map`, `attn_implementation`, `quantization_config`.
        """
        defaults = self.model_class.config_class().to_dict()
        own = defaults.keys() - transformers.PreTrainedConfig().to_dict().keys()
        return {key: values.get(key, defaults[key]) for key in sorted(own)}

    def config(self, values: dict[str, Any]) -> Any:
        return self.model_class.config_class(**self.own_values(values) | self.unused_parts)

    def extractor(self, values: dict[str, Any]) -> Any:
        keys = {key: values[key] for key in FEATURE_KEYS & values.keys()}
        return getattr(transformers, self.extractor_class)(**keys)

    def encoder_of(self, model: Any) -> Any:
        return model

    def shorten(self, encoder: Any, extractor: Any, samples: int) -> None:
        """Make the weights and the config fit windows of that many samples, with no padding."""

    def features(self, encoder: Any, extractor: Any, windows: list[Any]) -> Tensor:
        return _extracted(extractor, windows)


class Whisper(Architecture):
    extractor_class = "WhisperFeatureExtractor"
    layers_key = "encoder_layers"
    unused_parts: ClassVar = {"decoder_layers": 0}
    STRIDE = 2  # mel frames for each position

    def encoder_of(self, model: Any) -> Any:
        return model.encoder

    def shorten(self, encoder: Any, extractor: Any, samples: int) -> None:
        count = samples // (self.STRIDE * extractor.hop_length)
        if count > encoder.config.max_source_positions:
            raise AudioanomError("model.window_s is longer than model.encoder can hear")
        encoder.config.max_source_positions = count
        encoder.embed_positions = nn.Embedding.from_pretrained(
            encoder.embed_positions.weight[:count]
        )

    def features(self, encoder: Any, extractor: Any, windows: list[Any]) -> Tensor:
        samples = encoder.config.max_source_positions * self.STRIDE * extractor.hop_length
        return _extracted(extractor, windows, max_length=samples)


class SpectrogramTransformer(Architecture):
    extractor_class = "ASTFeatureExtractor"
    unused_parts: ClassVar = {}
    WINDOW_S, HOP_S = 0.025, 0.01  # of Kaldi's filter banks
    CLASS_TOKENS = 2

    def shorten(self, encoder: Any, extractor: Any, samples: int) -> None:
        embeddings, config, rate = encoder.embeddings, encoder.config, extractor.sampling_rate
        tokens = embeddings.position_embeddings[0]
        grid = tokens[self.CLASS_TOKENS :].unflatten(0, embeddings.get_shape(config))
        config.max_length = 1 + (samples - int(self.WINDOW_S * rate)) // int(self.HOP_S * rate)
        _, columns = embeddings.get_shape(config)
        # (frequency, time, channels): cut in time, or stretched if the encoder's is the shorter.
        grid = F.interpolate(grid[:, :columns].mT, columns, mode="linear").mT.flatten(0, 1)
        embeddings.position_embeddings = nn.Parameter(
            torch.cat([tokens[: self.CLASS_TOKENS], grid])[None]
        )

    def features(self, encoder: Any, extractor: Any, windows: list[Any]) -> Tensor:
        extractor.max_length = encoder.config.max_length
        return _extracted(extractor, windows)


def _extracted(extractor: Any, windows: list[Any], **options: int) -> Tensor:
    batch = extractor(
        windows, sampling_rate=extractor.sampling_rate, return_tensors="pt", **options
    )
    return batch[extractor.model_input_names[0]]


ARCHITECTURES = {  # by `model_type` in config.json
    "audio-spectrogram-transformer": SpectrogramTransformer("ASTModel"),
    "whisper": Whisper("WhisperModel"),
    "wav2vec2": Architecture("Wav2Vec2Model"),
    "hubert": Architecture("HubertModel"),
    "wavlm": Architecture("WavLMModel"),
}
