"""WaveNet as a next-sample predictor, with its channels last.

Signals are (rows, channels), with rows = batch * time. Keeping them two-dimensional lets the
in-place operations below run without autograd copying their results.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from audioanom.audio import mulaw
from audioanom.audio.causal import causal_conv
from audioanom.detectors.scene_bias import SceneBias
from audioanom.detectors.waveform.predictor import Predictor


class GatedConv(nn.Module):
    """A dilated causal convolution, then tanh of one half times the sigmoid of the other."""

    scale: Tensor

    def __init__(self, channels: int, kernel_size: int, dilation: int, scenes: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.conv = nn.Linear(kernel_size * channels, 2 * channels)  # inputs: oldest tap first
        self.scene_bias = SceneBias(scenes, 2 * channels)
        scale = torch.tensor([-2.0, 1.0]).repeat_interleave(channels)
        self.register_buffer("scale", scale, persistent=False)

    def forward(self, signal: Tensor, time: int, scene: Tensor | None) -> Tensor:
        # tanh(x) = 1 - 2σ(-2x), and a CPU takes three times as long over tanh as over σ.
        weight, bias = self.conv.weight * self.scale[:, None], self.conv.bias * self.scale
        halves = causal_conv(signal.view(-1, time, signal.shape[1]), weight, bias, self.dilation)
        content, gate = self.scene_bias(halves.flatten(0, 1), scene).sigmoid().chunk(2, dim=1)
        return torch.rsub(content, 1, alpha=2) * gate


class WaveNet(Predictor):
    code_values: Tensor

    def __init__(
        self,
        stacks: int,
        layers_per_stack: int,
        kernel_size: int,
        residual_channels: int,
        skip_channels: int,
        scenes: int = 1,
    ) -> None:
        super().__init__()
        dilations = [2**layer for layer in range(layers_per_stack)] * stacks
        self.context_before = 1 + (kernel_size - 1) * sum(dilations)  # the receptive field
        channels = residual_channels
        self.input = nn.Linear(1, channels)
        self.gates = nn.ModuleList(GatedConv(channels, kernel_size, d, scenes) for d in dilations)
        # Nothing reads the last layer's residual output, and the skips' biases would only add up.
        self.residuals = nn.ModuleList(nn.Linear(channels, channels) for _ in dilations[1:])
        self.skips = nn.ModuleList(
            nn.Linear(channels, skip_channels, bias=layer == 0) for layer in range(len(dilations))
        )
        self.hidden = nn.Linear(skip_channels, skip_channels)
        self.output = nn.Linear(skip_channels, mulaw.CODES)
        values = mulaw.to_audio(torch.arange(mulaw.CODES))
        self.register_buffer("code_values", values, persistent=False)

    def forward(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        """Logits (batch, time, 256) for each sample, from the samples before it."""
        batch, time = codes.shape
        previous = F.pad(mulaw.to_levels(codes), (1, -1))
        signal = self.input(previous.reshape(-1, 1))
        gated = self.gates[0](signal, time, scene)
        skip = self.skips[0](gated)
        for layer, residual in enumerate(self.residuals, start=1):
            signal = residual(gated).add_(signal)
            gated = self.gates[layer](signal, time, scene)
            weight = self.skips.get_parameter(f"{layer}.weight")
            skip.addmm_(gated, weight.to(gated.dtype).T)  # autocast skips in-place operations
        return self.output(self.hidden(skip.relu_()).relu_()).view(batch, time, -1)

    def loss(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        return F.cross_entropy(self(codes, scene).flatten(0, 1).float(), codes.flatten())

    def expected_audio(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        probabilities = self(codes, scene).softmax(dim=-1, dtype=torch.float32)
        with torch.autocast(codes.device.type, enabled=False):
            return probabilities @ self.code_values

    def paper_levels(self, codes: Tensor, scene: Tensor | None = None) -> Tensor:
        return mulaw.to_levels(self(codes, scene).max(dim=-1).indices)
