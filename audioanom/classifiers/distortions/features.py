"""Frame features that keep what filter banks throw away. Each is (batch, frames, features).

None depends on the audio's level, polarity or constant offset.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from audioanom.classifiers.filter_banks import unit_level

FRAME, HOP = 512, 256
SPECTRUM_BANDS, MIRROR_BANDS, RESIDUAL_STATISTICS = 32, 8, 11
ENVELOPE_BINS = 7
MEAN_WIDTHS = (3, 9, 27)  # in frames
FEATURES = SPECTRUM_BANDS + MIRROR_BANDS + RESIDUAL_STATISTICS + len(MEAN_WIDTHS)
TINY = 1e-9


def fine_structure(audio: Tensor) -> Tensor:
    audio = unit_level(audio - audio.mean(dim=1, keepdim=True))
    taper = torch.hann_window(FRAME, device=audio.device)
    # Differences, because speech's strong low frequencies would leak over its weak high ones.
    steps = audio.diff(prepend=audio[:, :1]).unfold(1, FRAME, HOP)
    spectrum = torch.fft.rfft(steps * taper)
    power = spectrum.real.square() + spectrum.imag.square() + TINY
    weights = _running_mean(power, ENVELOPE_BINS).reciprocal()
    views = [
        F.avg_pool1d(power[..., 1:], HOP // SPECTRUM_BANDS).log(),
        _mirror_coherence(spectrum, weights),
        _residual_statistics(torch.fft.irfft(spectrum * weights), steps, taper),
        _slow_offset(audio),
    ]
    return torch.cat(views, dim=2)


def _mirror_coherence(spectrum: Tensor, weights: Tensor) -> Tensor:
    """Averaging pairs of samples copies each frequency f to Nyquist - f, in a fixed phase."""

    def with_mirror(bins: Tensor) -> Tensor:
        return bins[..., : HOP // 2] * bins[..., HOP // 2 + 1 :].flip(2)

    coherence = with_mirror(spectrum).real * with_mirror(weights).sqrt()
    bands = coherence.unflatten(2, (MIRROR_BANDS, -1)).mean(dim=3)
    # Its sign only says whether the pairs start on even or odd samples.
    return bands * bands.mean(dim=(1, 2), keepdim=True).sign()


def _residual_statistics(filtered: Tensor, steps: Tensor, taper: Tensor) -> Tensor:
    """The shape of the error in interpolating each sample from those on both sides.

    Dividing a spectrum by its envelope gives that error. A held sample shows in it as an
    impulse that opposes, and grows with, the step it hides.
    """
    middle = slice(HOP // 2, HOP // 2 + HOP + 1)  # where the taper can be undone
    residual, residual_power = _standardised(-(filtered[..., middle] / taper[middle]).diff())
    step, step_power = _standardised(steps[..., middle][..., :-1])
    along, size, step_size = residual * step.sign(), residual.abs(), step.abs()
    energy, product = residual.square(), residual * step
    mean_size, mean_step_size = size.mean(dim=2), step_size.mean(dim=2)
    statistics = [
        step_power.log(),
        (residual_power * step_power).log(),
        (energy * along).mean(dim=2).asinh(),
        (energy * product).mean(dim=2).asinh(),
        energy.square().mean(dim=2).log1p(),
        product.square().mean(dim=2).log1p(),
        product.abs().mean(dim=2) - mean_size * mean_step_size,
        mean_size,
        mean_step_size,
        along.amax(dim=2),
        along.amin(dim=2),
    ]
    return torch.stack(statistics, dim=2)


def _slow_offset(audio: Tensor) -> Tensor:
    """How far the local mean is from the clip's, at three time scales."""
    means = F.avg_pool1d(audio[:, None], FRAME, HOP)
    offsets = torch.cat([_running_mean(means, width) for width in MEAN_WIDTHS], dim=1)
    return (offsets.abs() + 1e-3).log().mT


def _standardised(frames: Tensor) -> tuple[Tensor, Tensor]:
    power = frames.square().mean(dim=2) + TINY
    return frames * power.rsqrt()[..., None], power


def _running_mean(values: Tensor, width: int) -> Tensor:
    return F.avg_pool1d(values, width, 1, width // 2, count_include_pad=False)
