"""Operations whose fast form does not export to ONNX."""

import numpy as np
import torch
from torch import Tensor


def windows_at(data: Tensor, starts: Tensor, length: int) -> Tensor:
    """`length` rows from each start: (*starts.shape, *data.shape[1:], length)."""
    if torch.compiler.is_exporting():
        return data[starts[..., None] + torch.arange(length)].movedim(starts.dim(), -1)
    return data.unfold(0, length, 1)[starts]


def ordered(values: Tensor) -> Tensor:
    """Sorted along the last axis. numpy's vectorised sort is ten times faster than torch's."""
    if torch.compiler.is_exporting():
        return values.sort().values
    return torch.from_numpy(np.sort(values.contiguous().numpy()))


def spectrum(frames: Tensor) -> Tensor:
    """(..., bins, 2): the real and imaginary parts."""
    if torch.compiler.is_exporting():  # onnxruntime's float32 FFT blurs the quietest bands
        frames = frames.double()
    return torch.view_as_real(torch.fft.rfft(frames)).float()


def power_of(parts: Tensor) -> Tensor:
    squares = parts.square()
    return squares[..., 0] + squares[..., 1]


def power_spectrum(frames: Tensor) -> Tensor:
    return power_of(spectrum(frames))


def hann(length: int, device: torch.device | None = None) -> Tensor:
    return torch.from_numpy(np.hanning(length + 1)[:-1].astype(np.float32)).to(device)
