"""The paper's baseline: a convolutional autoencoder on μ-law levels."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.audio import mulaw
from audioanom.detectors.scene_bias import SceneBias
from audioanom.detectors.waveform.predictor import Predictor

# Every second layer halves the length; the first does too, so that 4096 samples become 64 steps.
STRIDES = (2, 2, 1, 2, 1, 2, 1, 2, 1, 2)


class CAE(Predictor):
    stride = math.prod(STRIDES)
    # Each layer, and its mirror in the decoder, reaches one of its input's steps each way.
    context_before = context_after = 2 * sum(math.prod(STRIDES[:n]) for n in range(len(STRIDES)))

    def __init__(self, first_channels: int, encoding_channels: int, scenes: int = 1) -> None:
        super().__init__()
        hidden = [first_channels * 2 ** (layer // 2) for layer in range(len(STRIDES) - 1)]
        layers = list(zip([1, *hidden], [*hidden, encoding_channels], STRIDES, strict=True))
        self.encoder = nn.Sequential()
        for inputs, outputs, stride in layers:
            down = nn.Conv1d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.encoder.append(_normalised(down, outputs))
        self.scene_bias = SceneBias(scenes, encoding_channels)
        self.decoder = nn.Sequential()
        for outputs, inputs, stride in reversed(layers[1:]):
            up = nn.ConvTranspose1d(inputs, outputs, 3, stride, 1, stride - 1, bias=False)
            self.decoder.append(_normalised(up, outputs))
        self.decoder.append(nn.ConvTranspose1d(first_channels, 1, 3, 2, 1, output_padding=1))

    def forward(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        """Reconstructed levels, (batch, time)."""
        time = codes.shape[1]
        levels = F.pad(mulaw.to_levels(codes), (0, -time % self.stride))
        encoding = self.scene_bias(self.encoder(levels[:, None]).mT, scene).mT
        return self.decoder(encoding)[:, 0, :time].float()

    def loss(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        return F.mse_loss(self(codes, scene), mulaw.to_levels(codes))

    def expected_audio(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        return mulaw.to_audio((self(codes, scene).clamp(-1, 1) + 1) * ((mulaw.CODES - 1) / 2))

    def paper_levels(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        return self(codes, scene)


def _normalised(conv: nn.Module, channels: int) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm1d(channels), nn.ReLU(inplace=True))
