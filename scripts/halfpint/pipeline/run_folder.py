"""Compare a run's folder with its plan, and look after the folder as a run starts and ends."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.pipeline import adoption, replaced
from halfpint.pipeline.freshness import read_records, reasons_to_run
from halfpint.pipeline.job import Job, planned_jobs
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.records import Record
from halfpint.pipeline.replaced import KeptResult
from halfpint.pipeline.runner import JobSpec
from halfpint.utils.checksums import FINE_TICK_SECONDS, Checksums
from halfpint.utils.errors import HalfpintError


class RunFolder:
    """A `RunFolder` reads the records of a plan's jobs. Only the methods that say so write."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.path, self.jobs = plan, plan.folder, planned_jobs(plan)
        self.names = {job.name for job in self.jobs}
        self.outputs = {path for job in self.jobs for path in job.outputs}
        self._checksums = Checksums(self.path / layout.CHECKSUM_CACHE)
        self.records = read_records(self.jobs, self.path)
        unrecorded = [job for job in self.jobs if job.name not in self.records]
        self._adopted = adoption.adopted_records(unrecorded, self.path, self._checksums)
        self.records |= self._adopted
        self._kept: list[KeptResult] = []

    def reasons_to_run(
        self, is_forced: Callable[[Job], bool] = lambda job: False
    ) -> dict[str, str]:
        return reasons_to_run(self.jobs, self.records, self._checksums, is_forced)

    def save_findings(self) -> None:
        """Write down what reading the folder found: adopted jobs' records, and checksums."""
        for name, record in self._adopted.items():
            record.write(self.path / layout.record(name))
        adoption.delete_notes(self.outputs, self.path)
        self._checksums.save()

    def prepare(self, job: Job, plan_folder: Path, *, is_forced: bool) -> None:
        """Write the job's spec, and keep its old results, since Snakemake will delete them."""
        inputs, outputs = list(map(str, job.inputs)), list(map(str, job.outputs))
        identity = job.name, job.rule, job.revision, job.recorded_settings
        JobSpec(*identity, job.user_files, inputs, outputs).write(plan_folder)
        for path in (self.path / name for name in inputs):
            # Snakemake fails a job whose input is newer than its output, as after clock skew.
            for file in filter(Path.exists, [path, path / ".snakemake_timestamp"]):
                if file.stat().st_mtime > time.time():
                    file.touch()
        if job.can_be_skipped:
            self._keep_results(job, is_forced)
        if is_forced:  # The job would otherwise find its work done.
            if record := self.records.get(job.name):
                shutil.rmtree(self.path / layout.REPLACED / job.name / record.key, True)
            (self.path / layout.record(job.name)).unlink(missing_ok=True)
            for path in job.checkpoint_files:
                (self.path / path).unlink(missing_ok=True)

    def accept(self, job: Job) -> None:
        """Write a record that takes the job's files as they are, as `--touch` asks."""
        parents = read_records(
            [j for j in self.jobs if set(j.outputs) & set(job.inputs)], self.path
        )
        written = {
            path: state for record in parents.values() for path, state in record.outputs.items()
        }
        record = Record(job.rule, job.revision, job.recorded_settings)
        states = {str(path): self._checksums.of(self.path / path) for path in job.outputs}
        if job.is_temporary and (old := self.records.get(job.name)):
            states = {path: state or old.outputs.get(path) for path, state in states.items()}
        outputs = {path: state for path, state in states.items() if state}
        inputs = {path: written[path] for path in map(str, job.inputs) if path in written}
        if len(outputs) == len(states):
            replace(record, inputs=inputs, outputs=outputs).write(
                self.path / layout.record(job.name)
            )

    def tidy(self) -> None:
        """Hold replaced/ to its bound, and hash the results now, so that planning need not."""
        time.sleep(FINE_TICK_SECONDS)  # Snakemake has just touched the last job's outputs.
        replaced.prune(self.path, self.plan.config.keep_replaced, self._checksums)
        for job in self.jobs:
            for path in job.outputs:
                self._checksums.of(self.path / path)
        self._checksums.save()

    def replaced_models(self) -> list[Path]:
        """Return the kept copies of the models that this run has deleted or changed."""
        return [
            model
            for kept in self._kept
            if not kept.record.has_intact_outputs(self.path, self._checksums)
            for model in kept.models
            if model.exists()
        ]

    @property
    def has_kept_trainings(self) -> bool:
        trainings = {job.rule for job in self.jobs if job.checkpoint}
        return any(kept.models and kept.record.rule in trainings for kept in self._kept)

    def _keep_results(self, job: Job, is_forced: bool) -> None:
        record = self.records.get(job.name)
        files = [*job.outputs, *job.kept_files]
        if record and job.is_temporary:  # Its outputs are gone, but its checkpoint can write them.
            is_new = not replaced.find(self.path, job.name, record.key)
            is_reusable = job.is_costly and is_new and not is_forced
        elif record and record.has_intact_outputs(self.path, self._checksums):
            files = [*map(Path, record.outputs), *job.kept_files]
            is_same = (record.settings, record.revision) == (job.recorded_settings, job.revision)
            is_reusable = (job.is_costly or is_same) and not is_forced
        else:
            is_reusable = False
        if not (record and is_reusable):
            # Nothing says how these models were made, or they are not wanted back. They may
            # still be somebody's only copy.
            if not (job.is_costly and (models := list(filter(self._is_model, job.outputs)))):
                return
            states = {str(path): self._checksums.of(self.path / path) for path in models}
            record = Record(
                job.rule, job.revision, {}, outputs={p: s for p, s in states.items() if s}
            )
            files = models
        self._kept.append(
            replaced.keep(
                self.path,
                job.name,
                record,
                files,
                is_lasting=job.is_costly,
                is_reusable=is_reusable,
            )
        )

    def _is_model(self, output: Path) -> bool:
        """Return whether a usable model is at `output`. A damaged one is not worth keeping."""
        if (path := self.path / output).is_dir():
            return any(path.iterdir())
        try:
            return output.suffix == ".safetensors" and bool(ModelFile.load(path))
        except HalfpintError:
            return False


def require_free_space(folder: Path, min_bytes: int = 1_000_000) -> None:
    """Refuse a full disk before any job, since each would fail in a way of its own."""
    existing = next(filter(Path.exists, [folder, *folder.parents]))
    if shutil.disk_usage(existing).free < min_bytes:
        raise HalfpintError(f"the disk that holds {existing} is full. Make room, and run it again.")
