from halfpint.stages.teacher import DescribeTeacher, FinetuneTeacher, TrainTeacher


rule teacher:
    input:
        targets["teacher"],


job = bind(TrainTeacher)


rule train_teacher:
    input:
        [layout.ENCODED / name for name in layout.ENCODED_FILES],
        layout.VOCABULARY,
        layout.VALID_PAIRS,
    output:
        layout.trained_teacher("{role}"),
    log:
        "logs/train_{role}.log",
    wildcard_constraints:
        role="teacher",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        start=job.options,
        device=executor.launcher,
    shell:
        "{params.device} {HALFPINT:q} train --settings {params.settings:q} {params.start:q}"
        " --checkpoint {params.checkpoint:q} --output {output:q} --threads {threads}"
        " 2>&1 | tee -a {log:q}"


use rule train_teacher as train_back_translation with:
    wildcard_constraints:
        role="back_translation",


job = bind(DescribeTeacher)


rule describe_teacher:
    input:
        model=job.model_file,
    output:
        layout.teacher_card("{role}"),
    log:
        "logs/describe_{role}.log",
    wildcard_constraints:
        role=job.wildcard_pattern("role"),
    priority: 1
    localrule: DescribeTeacher.is_local(plan)
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        identity=job.identity,
        settings=job.unrecorded("teacher_settings"),
        device=executor.device,
    shell:
        "{params.device} {HALFPINT:q} teacher describe --settings {params.settings:q}"
        " --threads {threads} 2>&1 | tee -a {log:q}"


job = bind(FinetuneTeacher)


use rule describe_teacher as finetune_teacher with:
    input:
        layout.TRAIN_PAIRS,
        layout.VALID_PAIRS,
        weights=plan.weights_file,
    output:
        layout.teacher_card("{role}"),
        directory(layout.finetuned_teacher("{role}")),
    log:
        "logs/finetune_{role}.log",
    wildcard_constraints:
        role=job.wildcard_pattern("role"),
    threads: job.threads
    resources:
        **job.resources,
    params:
        identity=job.identity,
        settings=job.unrecorded("teacher_settings"),
        checkpoint=job.checkpoint,  # For `--forcerun` to delete, and for the progress bar.
        device=executor.launcher,
