import pytest

from halfpint import HalfpintError
from halfpint.training.kernels import KERNEL_VARIABLE, Kernel, choose_kernel

AVX2 = [Kernel("avx2", False)]
FP32, BF16, AMX = Kernel("avx512", False), Kernel("avx512-bf16", True), Kernel("amx", True)


@pytest.mark.parametrize(
    ("kernels", "variable", "auto_fp32_bf16"),
    [
        ([], "", [None, None, None]),
        (AVX2, "", ["avx2", "avx2", "avx2"]),
        ([BF16, FP32, *AVX2], "", ["avx512-bf16", "avx512", "avx512-bf16"]),
        ([FP32, BF16, *AVX2], "", ["avx512", "avx512", "avx512-bf16"]),
        ([AMX, FP32, BF16, *AVX2], "", ["amx", "avx512", "amx"]),
        ([AMX, FP32, BF16, *AVX2], "avx2", ["avx2", "avx2", "avx2"]),
        ([AMX, FP32, BF16, *AVX2], "torch", [None, None, None]),
    ],
)
def test_the_fastest_kernel_of_a_precision_is_chosen(
    monkeypatch, capsys, kernels, variable, auto_fp32_bf16
):
    monkeypatch.setattr("halfpint.training.kernels.supported_kernels", lambda: kernels)
    monkeypatch.setenv(KERNEL_VARIABLE, variable)
    chosen = map(choose_kernel, ("auto", "fp32", "bf16"))
    assert [kernel and kernel.name for kernel in chosen] == auto_fp32_bf16
    assert ("Training in fp32" in capsys.readouterr().err) == (auto_fp32_bf16[2] == "avx2")


def test_an_unknown_kernel_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv(KERNEL_VARIABLE, "avx3")
    with pytest.raises(HalfpintError, match=r"HALFPINT_TRAINING_KERNEL=avx3: .* torch\.$"):
        choose_kernel("auto")
