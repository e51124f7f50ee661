"""Run the other translation engines, in the environments that `make peers` builds."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parent.parent / "build/peers"


def marian(*arguments: object, lines: list[str] | None = None) -> list[str]:
    """Run a Marian command on `lines`, and return its output's lines."""
    return _run([*_script("marian"), *arguments], lines or [])


def marian_translate(config: Path, lines: list[str], *options: object) -> list[str]:
    return marian("decode", "-c", config, "--quiet", *options, lines=lines)


def bergamot(
    folder: Path, lines: list[str], *, avx2: bool = False, html: bool = False
) -> list[str]:
    """Translate with Bergamot. `avx2` forces the kernels whose sums can saturate."""
    return _run(
        [*_script("bergamot"), folder, *["--html"] * html],
        lines,
        {"INTGEMM_CPUID": "AVX2"} if avx2 else {},
    )


def bergamot_wasm(folder: Path, lines: list[str]) -> list[str]:
    package = ENVIRONMENTS / "wasm/node_modules/@browsermt/bergamot-translator"
    return _run(["node", HERE / "run_wasm.cjs", package, folder], lines)


def ctranslate2(folder: Path, lines: list[str], compute_type: str) -> list[str]:
    return _run([*_script("ctranslate2"), folder, compute_type], lines)


def python(peer: str) -> Path:
    return ENVIRONMENTS / peer / "bin/python"


def _script(peer: str) -> list[Path]:
    return [python(peer), HERE / f"run_{peer}.py"]


def _run(command: list, lines: list[str], variables: dict[str, str] | None = None) -> list[str]:
    result = subprocess.run(
        list(map(str, command)),
        input="".join(f"{line}\n" for line in lines).encode(),
        capture_output=True,
        env=os.environ | (variables or {}),
        check=False,
    )
    if result.returncode:
        raise RuntimeError(f"{command[1]} failed:\n{result.stderr.decode()[-3000:]}")
    return result.stdout.decode().removesuffix("\n").split("\n")
