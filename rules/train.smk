from halfpint.formats.variants import BASELINE, FP32, QAT4, QAT8
from halfpint.stages.train import FinetuneStudent, TrainStudent


rule student:
    input:
        targets["student"],


rule finetune:
    input:
        targets["finetune"],


job = bind(TrainStudent, variant=FP32)


rule train_student:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
            pretrained=job.pretrained,
            teacher=job.teacher,
        ),
    output:
        layout.model("{student}", FP32),
    log:
        "logs/train_student.{student}.log",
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


job = bind(TrainStudent, variant=BASELINE)


use rule train_student as train_baseline with:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
            pretrained=job.pretrained,
        ),
    output:
        layout.model("{student}", BASELINE),
    log:
        "logs/train_baseline.{student}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        start=job.options,
        device=executor.launcher,


job = bind(FinetuneStudent, variant=QAT8)


use rule train_student as finetune_student with:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
            start=layout.model("{student}", FP32),
            teacher=job.teacher,
        ),
    output:
        layout.model("{student}", QAT8),
    log:
        "logs/finetune_student.{student}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        start=job.options,
        device=executor.launcher,


job = bind(FinetuneStudent, variant=QAT4)


use rule train_student as finetune_student_4bit with:
    input:
        job.reads(
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
            start=layout.model("{student}", FP32),
            teacher=job.teacher,
        ),
    output:
        layout.model("{student}", QAT4),
    log:
        "logs/finetune_student_4bit.{student}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        start=job.options,
        device=executor.launcher,
