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
from halfpint.pipeline.legacy import save_legacy_students
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.records import Record
from halfpint.pipeline.replaced import KeptResult
from halfpint.pipeline.runner import JobSpec
from halfpint.utils.checksums import FINE_TICK_SECONDS, Checksums, file_names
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
        """Write down what reading the folder found: records, checksums and legacy students."""
        save_legacy_students(self.path, self.plan.legacy_students)
        for name, record in self._adopted.items():
            record.write(self.path / layout.record(name))
        adoption.delete_notes(self.outputs, self.path)
        self._checksums.save()

    def prepare(self, job: Job, plan_folder: Path, *, is_forced: bool) -> None:
        """Write the job's spec, and keep its old results, since Snakemake will delete them."""
        JobSpec(
            name=job.name,
            rule=job.rule,
            revision=job.revision,
            settings=job.recorded_settings,
            user_files=job.user_files,
            inputs=list(map(str, job.inputs)),
            outputs=list(map(str, job.outputs)),
            open_folders=list(map(str, job.open_folders)),
            kept_files=list(map(str, job.kept_files)),
            checkpoint_files=list(map(str, job.checkpoint_files)),
            is_costly=job.is_costly,
            is_forced=is_forced,
        ).write(plan_folder)
        for path in (self.path / name for name in job.inputs):
            # Snakemake fails a job whose input is newer than its output, as after clock skew.
            for file in filter(Path.exists, [path, path / ".snakemake_timestamp"]):
                if file.stat().st_mtime > time.time():
                    file.touch()
        if job.can_be_skipped:
            self._keep_results(job)
        for path in job.open_folders:
            own = self._own_files(self.records.get(job.name), path)
            replaced.set_aside_added_files(self.path, job.name, path, own)

    def accept(self, job: Job) -> None:
        """Write a record that takes the job's files as they are, as `--touch` asks."""
        parents = read_records(
            [j for j in self.jobs if set(j.outputs) & set(job.inputs)], self.path
        )
        written = {
            path: state for record in parents.values() for path, state in record.outputs.items()
        }
        contents = {str(path): file_names(self.path / path) for path in job.open_folders}
        record = Record(job.rule, job.revision, job.recorded_settings, contents=contents)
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
            for path in job.open_folders:
                record = Record.read(self.path / layout.record(job.name))
                if record and record.has_intact_outputs(self.path, self._checksums):
                    own = self._own_files(record, path)
                    replaced.return_added_files(self.path, job.name, path, own)
            for path in job.outputs:
                self._checksums.of(self.path / path)
        self._checksums.save()

    def replaced_models(self) -> list[Path]:
        """Return the kept copies of the models that this run has deleted or changed."""
        return [
            model
            for _, kept in replaced.kept_results(self.path)
            if any(kept.kept_at == own.kept_at for own in self._kept)  # It may have been renamed.
            and not kept.record.has_intact_outputs(self.path, self._checksums)
            for model in kept.models
        ]

    @property
    def has_kept_trainings(self) -> bool:
        trainings = {job.rule for job in self.jobs if job.checkpoint}
        return any(kept.models and kept.record.rule in trainings for kept in self._kept)

    def _own_files(self, record: Record | None, folder: Path) -> list[str]:
        """Return the names of the files that a job wrote in one of its open folders."""
        own = record.contents.get(str(folder)) if record else None
        return own or file_names(self.path / folder)

    def _keep_results(self, job: Job) -> None:
        """Keep what may save the job's work, or else any model that may be the only copy."""
        record = self.records.get(job.name)
        if record and (files := self._reusable_files(job, record)):
            kept = replaced.keep(self.path, job.name, record, files, is_lasting=job.is_costly)
        elif job.is_costly and (models := list(filter(self._is_model, job.outputs))):
            # Nothing says how these were made, so they are never put back.
            states = {str(path): self._checksums.of(self.path / path) for path in models}
            outputs = {path: state for path, state in states.items() if state}
            unknown = Record(job.rule, job.revision, {}, outputs=outputs)
            kept = replaced.keep(self.path, job.name, unknown, models, is_reusable=False)
        else:
            return
        self._kept.append(kept)

    def _reusable_files(self, job: Job, record: Record) -> list[Path]:
        """Return the files that the job could take back, now or when its settings return."""
        if job.is_temporary:  # Its outputs are gone, but its checkpoint can write them.
            # If there is a copy already, the checkpoint may be an interrupted change's.
            is_kept = replaced.find(self.path, job.name, record.key) is not None
            return [*job.outputs, *job.kept_files] if job.is_costly and not is_kept else []
        is_unchanged = (record.settings, record.revision) == (job.recorded_settings, job.revision)
        if (job.is_costly or is_unchanged) and record.has_intact_outputs(
            self.path, self._checksums
        ):
            return [*map(Path, record.outputs), *job.kept_files]
        return []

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
