"""audioanom's WaveNet beside `wavenet_vocoder` of the same size.

Both start from μ-law codes. A training step is forward, cross-entropy, backward and Adam;
scoring is the paper's score.
"""

import warnings
from collections.abc import Callable

import torch
import wavenet_vocoder
from timing import median_seconds, row, shown
from torch.nn import functional as F

from audioanom.audio import mulaw
from audioanom.detectors.waveform import WaveNetConfig
from audioanom.detectors.waveform.scorer import ErrorSpectrumScorer
from audioanom.inference.compiled import CompiledOnFirstUse
from audioanom.inference.hardware import chosen_device
from audioanom.inference.settings import DetectorSettings, Scoring

Work = dict[str, Callable[[], object]]
DEVICE = chosen_device(None)
TRAINED, SCORED = (16, 32) if DEVICE.type == "cuda" else (1, 2)  # windows; a scorer's own batch
LONG = 10**5  # steps or windows: enough to be compiled


def training_step(
    loss: Callable[[], torch.Tensor], optimizer: torch.optim.Optimizer, bf16: bool
) -> None:
    optimizer.zero_grad()
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bf16):
        value = loss()
    value.backward()
    optimizer.step()


def ours(sizes: WaveNetConfig, audio: torch.Tensor, bf16: bool) -> Work:
    settings = DetectorSettings(sizes, 44100, 1.0, Scoring(), bf16, "none", True)
    scorer = ErrorSpectrumScorer(sizes.build_network(), settings, 0, DEVICE)
    network, codes = scorer.network, mulaw.to_codes(audio[:TRAINED]).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-5, fused=True)
    is_compiled = sizes.is_worth_compiling(DEVICE.type, LONG, TRAINED)
    loss = CompiledOnFirstUse(network.loss) if is_compiled else network.loss
    return {
        "training step": lambda: training_step(lambda: loss(codes), optimizer, bf16),
        "scoring": lambda: scorer.paper_scores(audio.numpy(), out_of=LONG),
        "scoring, not compiled": lambda: scorer.paper_scores(audio.numpy()),
    }


def peer(sizes: WaveNetConfig, audio: torch.Tensor, bf16: bool) -> Work:
    """With its defaults: one-hot input, weight normalisation and 5% dropout."""
    network = wavenet_vocoder.WaveNet(
        layers=sizes.stacks * sizes.layers_per_stack,
        stacks=sizes.stacks,
        residual_channels=sizes.residual_channels,
        gate_channels=2 * sizes.residual_channels,
        skip_out_channels=sizes.skip_channels,
        kernel_size=sizes.kernel_size,
    ).to(DEVICE)
    codes = mulaw.to_codes(audio).to(DEVICE)
    one_hot = F.one_hot(F.pad(codes, (1, -1)), mulaw.CODES).transpose(1, 2).float().contiguous()
    optimizer = torch.optim.Adam(network.parameters(), 1e-5)

    def loss() -> torch.Tensor:
        return F.cross_entropy(network.train()(one_hot[:TRAINED]), codes[:TRAINED])

    @torch.inference_mode()
    def score() -> torch.Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=bf16):
            predicted = network.eval()(one_hot).max(dim=1).indices
        return (mulaw.to_levels(predicted) - mulaw.to_levels(codes)).square().mean(dim=1).cpu()

    return {
        "training step": lambda: training_step(loss, optimizer, bf16),
        "scoring": score,
        "scoring, not compiled": score,
    }


def matrix_peak_flops(bf16: bool) -> float:
    size = 8192 if DEVICE.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=DEVICE).to(torch.bfloat16 if bf16 else torch.float32)
    return 2 * size**3 / median_seconds({"product": lambda: matrix @ matrix}, 9)["product"]


def forward_flops(sizes: WaveNetConfig, samples: int) -> int:
    weights = sizes.build_network().parameters()
    return 2 * samples * sum(weight.numel() for weight in weights if weight.dim() == 2)


def steps(bf16: bool) -> None:
    warnings.filterwarnings("ignore", ".*weight_norm|.*non-full backward hook")  # the peer's
    audio, peak = 0.1 * torch.randn(SCORED, 4096), matrix_peak_flops(bf16)
    for residual, skip in ((256, 512), (32, 64)):
        sizes = WaveNetConfig("wavenet", 2, 10, 3, residual, skip)
        contenders = {
            "ours": ours(sizes, audio, bf16),
            "`wavenet_vocoder`": peer(sizes, audio, False),
        }
        if bf16:
            contenders["The same under bf16"] = peer(sizes, audio, True)
        rounds = 15 if residual == 256 else 45
        for work in contenders["ours"]:
            times = median_seconds({k: jobs[work] for k, jobs in contenders.items()}, rounds)
            passes = 3 * TRAINED if work == "training step" else SCORED
            own = times.pop("ours")
            share = passes * forward_flops(sizes, audio.shape[1]) / own / peak
            about = f"WaveNet {residual}/{skip}, {work}", f"{shown(own)}, {share:.0%} of the peak"
            for name, seconds in times.items():
                row(*about, name, shown(seconds), f"{seconds / own:.2f}× as fast")
