"""Which device to score on, whether bfloat16 pays there, and how memory is reused."""

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def is_fast_at_bf16(device: torch.device) -> bool:
    """Elsewhere torch emulates bfloat16, many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return False


def keep_freed_memory() -> None:
    """glibc hands freed memory back, to fault it in again for the next batch, until it has seen a
    block this large freed.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
