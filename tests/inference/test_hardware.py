import pytest
import torch

from audioanom import AudioanomWarning
from audioanom.inference.hardware import chosen_device
from audioanom.training import trainer


@pytest.fixture
def install_gpu(monkeypatch):
    def install(capability):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "compute_120"])
        monkeypatch.setattr(trainer.CUDAAccelerator, "is_available", lambda: True)

    return install


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (13, 0)])
def test_a_supported_gpu_is_used(install_gpu, capability):
    install_gpu(capability)
    assert chosen_device(None).type == "cuda"


@pytest.mark.parametrize("capability", [(6, 1), (7, 0), (9, 0)])
def test_an_unsupported_gpu_gives_way_to_the_cpu(install_gpu, capability, monkeypatch):
    install_gpu(capability)
    monkeypatch.setattr(trainer, "Trainer", RecordingTrainer)
    with pytest.warns(AudioanomWarning, match="using the CPU"):
        assert chosen_device(None).type == "cpu"
    with pytest.warns(AudioanomWarning, match="using the CPU"):
        assert trainer.build_trainer({}).options["accelerator"] == "cpu"


def test_mps_does_not_get_the_precision_of_the_cpu(monkeypatch):
    monkeypatch.setattr(trainer, "Trainer", RecordingTrainer)
    monkeypatch.setattr(trainer.MPSAccelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    assert trainer.build_trainer({}).options["precision"] == "32"
    assert trainer.build_trainer({"accelerator": "cpu"}).options["precision"] == "bf16-mixed"


class RecordingTrainer:
    def __init__(self, **options):
        self.options = options

    __init__.__wrapped__ = trainer.Trainer.__init__  # the signature that keys are checked against
