"""Compare training throughput with that of a release in plain PyTorch, and with Sockeye's.

example:
  make benchmark-training RUN=results/multi30k

All train on the run's pairs, with the same shape, dropout, label smoothing and batch size. halfpint
steps Muon, and Sockeye the cheaper Adam. Only real target tokens count, and the first updates are
not timed. The systems take turns, and a ratio compares figures of the same round. The release is
given whichever of fp32 and bf16 was faster in that round.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from common import make_parser, median_and_range, print_heading, print_row, time_call
from training_systems import TRAININGS, Result, Training, Workspace

from halfpint.training.kernels import choose_kernel
from halfpint.training.optimizers import NEWTON_SCHULZ_STEPS
from halfpint.utils.hardware import cpu_name

Rounds = dict[str, list[Result]]


def take_turns(systems: dict[str, Callable[[], Result]], rounds: int) -> Rounds:
    results: Rounds = {name: [] for name in systems}
    for _ in range(rounds):
        for name, run in systems.items():
            results[name].append(run())
    return results


def speed(results: list[Result]) -> float:
    return median(result.tokens_per_second for result in results)


def ratio(results: list[Result], *others: list[Result]) -> str:
    """Return the speed of `results` relative to the fastest of the others in each round."""
    rounds = zip(results, *others, strict=True)
    return median_and_range([ours[0] / max(theirs)[0] for ours, *theirs in rounds])


def gemm_limit(dtype: torch.dtype) -> float:
    """Return one core's operations a second in the best of PyTorch's GEMMs, on a large product.

    It takes the best of many calls, because a shared core can be slow for seconds at a time.
    """
    torch.set_num_threads(1)
    inputs, weights = torch.randn(1024, 256, dtype=dtype), torch.randn(1536, 256, dtype=dtype)
    gemms = [partial(torch.mm, inputs, weights.T, out=inputs.new_empty(1024, 1536))]
    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weights, len(inputs))
        gemms += [partial(torch.ops.mkldnn._linear_pointwise, inputs, packed, None, "none", [], "")]
    return 2 * 1024 * 256 * 1536 / min(time_call(gemm) for _ in range(1000) for gemm in gemms)


def operations_per_token(workspace: Workspace, training: Training) -> float:
    """Return the operations of the layers' GEMMs and Muon's, for each target token."""
    corpus, total = workspace.corpus, 0.0
    source_per_target = corpus.source_lengths.sum() / corpus.target_tokens
    for name, shape in workspace.architecture(training).shapes().items():
        if len(shape) == 2:
            short, long = sorted(shape)
            reads_source = name.startswith("encoder") or "context.k" in name or "context.v" in name
            total += 6 * short * long * (source_per_target if reads_source else 1)
            if name != "embedding.weight":
                # Two of a step's three products are symmetric, and count half.
                muon = NEWTON_SCHULZ_STEPS * short**2 * (long + short + 2 * long)
                total += muon / training.batch_tokens
    return total


def compare_systems(workspace: Workspace, names: list[str], args) -> None:
    kernel = choose_kernel("auto")
    precisions = ["fp32", "bf16"] if kernel and kernel.bf16 else ["fp32"]
    dtype = torch.bfloat16 if "bf16" in precisions else torch.float32
    releases = [f"release, {precision}" for precision in precisions]
    limit, results_by_training = 0.0, {}
    for name in names:
        training = TRAININGS[name]
        systems = {"today": partial(workspace.halfpint, training, 1, "auto")}
        for release, precision in zip(releases, precisions, strict=True):
            systems[release] = partial(workspace.halfpint, training, 1, precision, args.release)
        if not training.is_finetune:  # Sockeye has none.
            systems["Sockeye"] = partial(workspace.sockeye, training, 1, args.sockeye_python)
        results_by_training[name] = take_turns(systems, args.rounds)
        limit = max(limit, gemm_limit(dtype))

    print(f"{cpu_name()}, kernel {kernel and kernel.name}. GEMM limit: {limit / 1e9:,.0f} GFLOP/s")
    columns = ["tokens/s", "MB", "share of the limit", *releases, "× release", "× Sockeye"]
    print_heading("one thread", *columns)
    for name, results in results_by_training.items():
        today = results["today"]
        print_row(
            name,
            f"{speed(today):,.0f}",
            f"{max(result.memory_mb for result in today):,.0f}",
            f"{speed(today) * operations_per_token(workspace, TRAININGS[name]) / limit:.0%}",
            *(f"{speed(results[release]):,.0f}" for release in releases),
            ratio(today, *(results[release] for release in releases)),
            ratio(today, results["Sockeye"]) if "Sockeye" in results else "",
        )


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def compare_threads(workspace: Workspace, rounds: int) -> None:
    """Time `micro` on two cores: when they are idle, and beside a process that needs one."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    train = partial(workspace.halfpint, TRAININGS["micro"], precision="auto")
    systems = {f"{threads} threads": partial(train, threads) for threads in (1, 2)}
    systems |= {f"{name}, busy": busy_process()(run) for name, run in systems.items()}

    def two_trainings() -> Result:
        with ThreadPoolExecutor(2) as pool:
            return Result(*map(sum, zip(*pool.map(train, [1, 1]), strict=True)))

    results = take_turns(systems | {"two trainings": two_trainings}, rounds)
    print_heading("micro, two cores", "one thread", "two threads", "MB", "ratio")
    for name, suffix in (("idle", ""), ("beside a busy process", ", busy")):
        one, two = (results[f"{threads} threads{suffix}"] for threads in (1, 2))
        memory = max(result.memory_mb for result in two)
        print_row(
            name, f"{speed(one):,.0f}", f"{speed(two):,.0f}", f"{memory:,.0f}", ratio(two, one)
        )
    # Cores that share a cache, or a host with other tenants, do not give twice one core's speed.
    ceiling = ratio(results["two trainings"], results["1 threads"])
    print(f"\nTwo separate one-thread trainings at once give {ceiling} times one.")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("run", type=Path, help="a run's folder, with its corpus encoded")
    parser.add_argument(
        "--release", type=os.path.abspath, required=True, help="its scripts/ folder"
    )
    parser.add_argument("--sockeye-python", type=os.path.abspath, required=True)
    everything = [*TRAININGS, "threads"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--seconds", type=float, default=4, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder), args.seconds)
        workspace.fill(args.run)
        if names := [name for name in args.only if name in TRAININGS]:
            compare_systems(workspace, names, args)
        if "threads" in args.only:
            compare_threads(workspace, args.rounds)


if __name__ == "__main__":
    main()
