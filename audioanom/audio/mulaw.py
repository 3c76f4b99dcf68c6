"""8-bit μ-law. A *code* is an integer in 0..255; a *level* is that code scaled to ±1."""

import torch
from torch import Tensor
from torchaudio.functional import mu_law_decoding, mu_law_encoding

CODES = 256


def to_codes(audio: Tensor) -> Tensor:
    # torchaudio does not clamp, and resampling overshoots ±1.
    return mu_law_encoding(audio.clamp(-1, 1), CODES)


def to_levels(codes: Tensor) -> Tensor:
    return codes.to(torch.float32) * (2 / (CODES - 1)) - 1


def to_audio(codes: Tensor) -> Tensor:
    """The inverse of `to_codes`; the codes may be fractional."""
    return mu_law_decoding(codes, CODES)
