"""A job's share of the machine: what it claims, and how it is started on what it was given."""

import shlex
import uuid
from collections.abc import Callable
from typing import Any

from halfpint.pipeline.needs import Means, Need, need
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.volume import guess_volume
from halfpint.pipeline.workload import Workload
from halfpint.utils.hardware import available_cores
from halfpint.utils.preemption import REQUEUE_VARIABLE


class Claims:
    def __init__(self, workflow: Any, plan: Plan, halfpint: list[str]) -> None:
        self._workflow, self._plan, self._halfpint = workflow, plan, halfpint
        # `--cores 8` is taken at its word even on two cores, so jobs also claim these slots.
        self._cores = available_cores()
        workflow.register_resource("cpu_slots", self._cores)

        self.on_any_device: dict[str, object] = {
            "cpu_slots": self._own_slots,
            "mem_mb": self._scaled(Need.megabytes),
            "runtime": self._scaled(Need.minutes),
        }
        # These ask for no GPU, even if a profile gives one to every job by default.
        self.on_cpu = self.on_any_device | {"gpu": 0}
        self.alone = self.on_cpu | {"cpu_slots": lambda wildcards: self._own_slots(0, self._cores)}

    def threads(self, wanted: int) -> Callable[[Any], int]:
        return lambda wildcards: wanted if self._on_cluster() else min(wanted, self._cores)

    def device(self, wildcards: Any, resources: Any) -> str:
        """Variables for a command. A param that reads resources reruns nothing."""
        on_gpu = ["HALFPINT_DEVICE=cuda"] if _gpus(resources.get) else []  # It must then use it.
        return " ".join(on_gpu + ([f"{REQUEUE_VARIABLE}=1"] if self._workflow.remote_exec else []))

    def gpus(self, wildcards: Any, resources: Any) -> int:
        return _gpus(resources.get)

    def launcher(self, wildcards: Any, resources: Any, threads: int) -> str:
        """The same for a training, and what starts its processes if there are several."""
        nodes, processes, words = _nodes(resources.get), _processes(resources.get), []
        if nodes * processes > 1:
            words = [*self._halfpint, "launch", f"--processes={processes}"]
        if nodes > 1:
            meeting = f"--meeting=.snakemake/meetings/{uuid.uuid4()}"
            spread = [f"--nodes={nodes}", f"--ntasks={nodes}", f"--cpus-per-task={threads}"]
            words = ["srun", *spread, "--kill-on-bad-exit", *words, f"--nodes={nodes}", meeting]
        return f"{self.device(wildcards, resources)} {shlex.join(words)}".strip()

    def _own_slots(self, wildcards: Any, threads: int) -> int:
        return 0 if self._on_cluster() else threads

    def _scaled(self, amount: Callable[[Need, int], int]) -> Callable[..., int]:
        def claim(wildcards: Any, threads: int, attempt: int, rulename: str) -> int:
            context = {"input": [], "threads": threads, "attempt": attempt, "async_run": None}
            context["rulename"] = rulename

            def stated(name: str) -> object:
                resource = self._workflow.get_rule(rulename).resources.get(name)
                return resource and resource.evaluate(wildcards, **context).value

            work = Workload(self._plan, guess_volume(self._plan.config.data, self._plan.folder))
            means = Means(threads, _gpus(stated), _processes(stated))
            return amount(need(work, rulename, dict(wildcards), means), attempt)

        return claim

    def _on_cluster(self) -> bool:
        # The executor is not known until the Snakefile has been read, so this is asked late.
        return bool(self._workflow.non_local_exec or self._workflow.remote_exec)


def _nodes(stated: Callable[[str], Any]) -> int:
    return int(stated("nodes") or 1) if stated("mpi") else 1


def _gpus(stated: Callable[[str], Any]) -> int:
    """In all. `gpu` counts them so, and `gres`, as in gpu:a100:2, for each node."""
    kind, *details = str(stated("gres")).split(":")
    each = int(details[-1]) if details and details[-1].isdigit() else 1
    return int(stated("gpu") or 0) or (each * _nodes(stated) if kind == "gpu" else 0)


def _processes(stated: Callable[[str], Any]) -> int:
    return int(stated("processes") or max(1, _gpus(stated) // _nodes(stated)))
