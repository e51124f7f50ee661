from halfpint.stages.teacher import (
    CheckTeacher,
    DescribeTeacher,
    DownloadTeacher,
    FinetuneTeacher,
    TrainEnsembleMember,
    TrainTeacher,
)


rule teacher:
    input:
        targets["teacher"],


job = bind(TrainTeacher)


rule train_teacher:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
        ),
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
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} train --settings {params.settings:q}"
        " {params.start:q} --checkpoint {params.checkpoint:q} --output {output:q}"
        " --threads {threads}"


use rule train_teacher as train_back_translation with:
    wildcard_constraints:
        role="back_translation",


job = bind(TrainEnsembleMember)


use rule train_teacher as train_ensemble_member with:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
        ),
    output:
        layout.ensemble_member("{role}", "{member}"),
    log:
        "logs/train_{role}.member{member}.log",
    wildcard_constraints:
        role="teacher|back_translation",
        member="[0-9]+",
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        start=job.options,
        device=executor.launcher,


job = bind(DownloadTeacher)


rule download_teacher:
    input:
        job.reads(),
    output:
        layout.teacher_download("{role}"),
    log:
        "logs/download_{role}.log",
    priority: 1
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.teacher_settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} teacher download --settings {params.settings:q}"


job = bind(DescribeTeacher)


rule describe_teacher:
    input:
        job.reads(model=job.inputs, download=job.downloads),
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
        settings=job.teacher_settings,
        device=executor.device,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} teacher describe"
        " --settings {params.settings:q} --threads {threads}"


job = bind(FinetuneTeacher)


use rule describe_teacher as finetune_teacher with:
    input:
        job.reads(
            pairs=layout.TRAIN_PAIRS,
            valid=layout.VALID_PAIRS,
            weights=plan.weights_file,
            pretrained=job.pretrained,
            download=job.downloads,
        ),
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
        settings=job.teacher_settings,
        checkpoint=job.checkpoint,  # For the progress bar.
        device=executor.launcher,


job = bind(CheckTeacher)


rule check_teacher:
    input:
        job.reads(teacher=job.teacher_files, valid=job.lines),
    output:
        layout.teacher_check("{role}"),
    log:
        "logs/check_{role}.log",
    priority: 1
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding,
        settings=job.teacher_settings,
        device=executor.device,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} teacher check --settings {params.settings:q}"
        " {params.decoding} --threads {threads} --input {input.valid:q}"
