"""The baseline of DCASE 2020 Task 2: a dense autoencoder of five log-mel frames."""

from itertools import pairwise

from torch import Tensor, nn

from audioanom.detectors.scene_bias import SceneBias

STACKED_FRAMES, LAYERS_EACH_SIDE = 5, 4  # as in the challenge's baseline


class DenseAutoencoder(nn.Module):
    def __init__(
        self, channels: int, encoding_channels: int, bands: int = 128, scenes: int = 1
    ) -> None:
        super().__init__()
        hidden = [channels] * LAYERS_EACH_SIDE
        self.encoder = _dense([STACKED_FRAMES * bands, *hidden, encoding_channels])
        self.scene_bias = SceneBias(scenes, encoding_channels)
        self.decoder = _dense([encoding_channels, *hidden])
        self.output = nn.Linear(channels, STACKED_FRAMES * bands)

    def forward(self, stacks: Tensor, scene: Tensor | None = None) -> Tensor:
        """(batch, STACKED_FRAMES * bands) to each row's mean squared error."""
        rebuilt = self.output(self.decoder(self.scene_bias(self.encoder(stacks), scene)))
        return (rebuilt.float() - stacks).square().mean(dim=1)

    def loss(self, stacks: Tensor, scene: Tensor) -> Tensor:
        return self(stacks, scene).mean()


def _dense(widths: list[int]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)])
    return layers
