import pytest
import torch

from halfpint import HalfpintError
from halfpint.training import devices
from trainings import CPU


@pytest.mark.parametrize("has_bf16", [False, True])
def test_autocast_follows_the_hardware_and_the_models_size(monkeypatch, has_bf16):
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: has_bf16)
    assert devices.uses_bf16(CPU, "auto", 60_000_000) == has_bf16
    assert not devices.uses_bf16(CPU, "auto", 1_400_000)
    assert devices.uses_bf16(CPU, "bf16", 1_400_000) == has_bf16
    assert not devices.uses_bf16(CPU, "fp32", 60_000_000)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_requesting_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setenv("HALFPINT_DEVICE", "cuda")
    with pytest.raises(HalfpintError, match="HALFPINT_DEVICE=cpu"):
        devices.choose_device()
