rule student:
    input:
        plan.models("fp32"),
        plan.baselines(),


rule finetune:
    input:
        plan.models(*plan.stages("qat")),


# Checkpoints are not declared as outputs: Snakemake would delete them before a resume.
rule train_student:
    input:
        lambda wildcards: lessons.inputs(wildcards.student, "fp32"),
    output:
        layout.model("{student}", "fp32"),
    log:
        "logs/train_student.{student}.log",
    conda:
        hooks.environment
    threads: claims.threads(8)
    resources:
        **claims.on_any_device,
    params:
        settings=lambda wildcards: lessons.settings(wildcards.student, "fp32"),
        checkpoint=str(layout.checkpoint("{student}", "fp32")),
        start=lambda wildcards: lessons.options(wildcards.student, "fp32"),
        device=claims.launcher,
    shell:
        "{params.device} {HALFPINT:q} train --settings {params.settings:q} {params.start:q}"
        " --checkpoint {params.checkpoint:q} --output {output:q} --threads {threads}"
        " 2>&1 | tee -a {log:q}"


use rule train_student as finetune_student with:
    input:
        lambda wildcards: lessons.inputs(wildcards.student, "qat8"),
    output:
        layout.model("{student}", "qat8"),
    log:
        "logs/finetune_student.{student}.log",
    params:
        settings=lambda wildcards: lessons.settings(wildcards.student, "qat8"),
        checkpoint=str(layout.checkpoint("{student}", "qat8")),
        start=lambda wildcards: lessons.options(wildcards.student, "qat8"),
        device=claims.launcher,


use rule train_student as finetune_student_4bit with:
    input:
        lambda wildcards: lessons.inputs(wildcards.student, "qat4"),
    output:
        layout.model("{student}", "qat4"),
    log:
        "logs/finetune_student_4bit.{student}.log",
    params:
        settings=lambda wildcards: lessons.settings(wildcards.student, "qat4"),
        checkpoint=str(layout.checkpoint("{student}", "qat4")),
        start=lambda wildcards: lessons.options(wildcards.student, "qat4"),
        device=claims.launcher,


use rule train_student as train_baseline with:
    input:
        lambda wildcards: lessons.inputs(wildcards.student, "baseline"),
    output:
        layout.model("{student}", "baseline"),
    log:
        "logs/train_baseline.{student}.log",
    params:
        settings=lambda wildcards: lessons.settings(wildcards.student, "baseline"),
        checkpoint=str(layout.checkpoint("{student}", "baseline")),
        start=lambda wildcards: lessons.options(wildcards.student, "baseline"),
        device=claims.launcher,
