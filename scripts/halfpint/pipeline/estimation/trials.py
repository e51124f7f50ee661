"""Which trials a config needs, and running one. Each takes the name of the rule that it tries."""

from pathlib import Path
from typing import NamedTuple, cast

from halfpint.formats import layout
from halfpint.formats.layout import Role
from halfpint.pipeline.estimation.costs import Cost, Findings, call
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.teaching import Teaching
from halfpint.utils.files import read_json, write_json

TRAINING_SECONDS = 16  # For the timed updates of all trainings together.
TRAINING_THREADS, TEACHING_THREADS = 8, 4


class Trial(NamedTuple):
    turn: int  # It needs what those of earlier turns leave in the miniature.
    rule: str
    subject: str = "run"

    @property
    def trains(self) -> bool:
        return self.rule.startswith(("train_", "finetune_"))

    @property
    def threads(self) -> int:
        teaching = TEACHING_THREADS if self.rule == "translate_shard" else 1
        return TRAINING_THREADS if self.trains else teaching

    @property
    def result(self) -> Path:
        return Path(f"trials/{self.rule}/{self.subject}.json")

    def findings(self, folder: Path) -> Findings:
        costs, model_bytes = read_json(folder / self.result)
        return Findings([Cost(*cost) for cost in costs], model_bytes)


def trials_of(plan: Plan) -> list[Trial]:
    config, trials = plan.config, [Trial(0, "clean_corpus")]
    for role, teacher in config.teachers.items():
        if teacher.kind == "train":
            trials.append(Trial(1, f"train_{role}", role))
        if role in Teaching(plan).finetuned_roles():
            trials.append(Trial(1, "finetune_teacher", role))
        trials.append(Trial(2, "translate_shard", role))
    for name, student in config.students.items():
        trials += [Trial(3, "train_student", name), Trial(5, "translate_test_set", name)]
        trials += [Trial(3, "train_baseline", name)] if student.baseline else []
        for bits in config.quantize.bits:
            trials.append(
                Trial(4, "finetune_student" if bits == 8 else "finetune_student_4bit", name)
            )
    return sorted(trials, key=lambda trial: trial.turn)


def run_trial(plan: Plan, rule: str, subject: str, threads: int, gpus: int) -> None:
    """In the miniature's folder. Only the module that is needed is imported, as in the real job."""
    from halfpint.pipeline.estimation import miniature

    trial, role = Trial(0, rule, subject), cast(Role, subject)
    seconds = TRAINING_SECONDS / sum(own.trains for own in trials_of(plan))
    if rule == "clean_corpus":
        _copy_given_models(plan)
        return write_json(trial.result, miniature.try_data(plan))
    work = miniature.workload(plan)
    if rule == "translate_shard":
        from halfpint.pipeline.estimation.teachers import try_teaching

        findings = try_teaching(work, role, threads)
    elif rule == "finetune_teacher":
        from halfpint.pipeline.estimation.teachers import try_finetuning

        findings = try_finetuning(work, role, threads, gpus, seconds)
    elif trial.trains:
        from halfpint.pipeline.estimation.trainings import try_training

        findings = try_training(work, rule, subject, threads=threads, gpus=gpus, seconds=seconds)
    else:
        from halfpint.pipeline.estimation.delivery import try_delivery

        findings = try_delivery(work, subject)
    return write_json(trial.result, findings)


def _copy_given_models(plan: Plan) -> None:
    config = plan.config
    places = {layout.model(name, "given"): own.init_from for name, own in config.students.items()}
    places |= {
        layout.copied_teacher(role): getattr(own, "path", None)
        for role, own in config.teachers.items()
    }
    for place, given in places.items():
        if given:
            call("copy", "--model", given, "--output", place)
