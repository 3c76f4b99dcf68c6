"""What a view has accepted: a recogniser of passing sounds, or exemplars of lasting changes."""

import torch
from torch import Tensor

from audioanom.audio.features import neighbours
from audioanom.detectors.base import with_shapes
from audioanom.detectors.monitor.front_end import Descriptor, Features, by_step
from audioanom.detectors.monitor.network import Spotter

RECOGNISER_CHANNELS, CLIP_FRAMES = 32, 64  # it learns from clips of 4 s
# These were chosen with benchmarks/accept.py.
NEIGHBOURS = 32  # exemplars, whose RMS deviation is the extent of the one among them
STEADY_SLACK, PASSING_SLACK = 0.3, 1.5  # of that extent: how far another example may differ
PASSING_FROM, PASSING_FULLY = 1.1, 1.4  # times the spread of normal frames
SHARPNESS = 50.0  # an exemplar whose mean squared distance is higher by 1 weighs exp(-SHARPNESS)


def new_recogniser(bands: int) -> Spotter:
    """Its logit is positive for a frame that holds accepted sounds, and no other."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return Spotter(RECOGNISER_CHANNELS, members=1, bands=bands)


def stored_recogniser(stored: dict[str, Tensor], bands: int) -> Spotter:
    recogniser = new_recogniser(bands)
    shapes = {name: tuple(weight.shape) for name, weight in recogniser.state_dict().items()}
    recogniser.load_state_dict(with_shapes(stored, **shapes))
    return recogniser.eval().requires_grad_(False)


class Exemplars:
    """Accepted deviations from normal, (rows, dimensions). Each has slack only where it deviates,
    so that a fault still shows in the other dimensions.
    """

    def __init__(self, deviations: Tensor) -> None:
        count = min(NEIGHBOURS, len(deviations))
        near = torch.cdist(deviations, deviations).topk(count, largest=False).indices
        self._centres, self._extents = deviations, deviations[near].square().mean(dim=1).sqrt()

    def unexplained(self, deviations: Tensor, passing: Tensor) -> Tensor:
        """What is left of each row, beyond the slack of the nearest exemplar."""
        # The choice is soft, and in float64, so that rounding cannot flip it.
        centres = self._centres.double()
        logits = 2 * deviations.double() @ centres.T - centres.square().sum(dim=1)
        logits = (logits - logits.amax(dim=1, keepdim=True)).float() * SHARPNESS / centres.shape[1]
        weights = logits.clamp(min=-50).softmax(dim=1)
        slack = (STEADY_SLACK + (PASSING_SLACK - STEADY_SLACK) * passing)[:, None]
        residuals = (deviations - weights @ self._centres).abs()
        return (residuals - slack * (weights @ self._extents)).relu()


def passing_share(features: Features, descriptor: Descriptor, usual_spread: Tensor) -> Tensor:
    """For each wanted step, from 0 to 1: whether sounds come and go within the descriptor's reach.

    No two talkers or vehicles move a median alike, so it is less certain under them.
    """
    frames, wanted = by_step(features.spectra), features.wanted_steps
    means = frames.mean(dim=1)
    within = (frames - means[:, None]).square().mean(dim=(1, 2))
    before = descriptor.before + descriptor.span - 1
    firsts, count = torch.arange(wanted.start, wanted.stop) - before, before + 1 + descriptor.after
    recent = neighbours(means, firsts, count)
    between = (recent - recent.mean(dim=1, keepdim=True)).square().mean(dim=(1, 2))
    spread = (between + neighbours(within, firsts, count).mean(dim=1)).sqrt() / usual_spread
    return ((spread - PASSING_FROM) / (PASSING_FULLY - PASSING_FROM)).clamp(0, 1)
