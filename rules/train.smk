TRAINING_DATA = [layout.ENCODED_IDS, layout.ENCODED_LENGTHS, layout.VOCABULARY, layout.VALID_PAIRS]


rule student:
    input:
        plan.models("fp32"),


rule finetune:
    input:
        plan.models("qat8"),


# Checkpoints are not declared as outputs: Snakemake would delete them before a resume.
rule train_student:
    input:
        TRAINING_DATA,
    output:
        layout.model("{student}", "fp32"),
    log:
        "logs/train_student.{student}.log",
    threads: hooks.threads(8)
    resources:
        cpu_slots=hooks.own_slots,
    params:
        settings=lambda wildcards: plan.train_settings(wildcards.student),
        checkpoint=str(layout.checkpoint("{student}", "fp32")),
        start=[],
        device=hooks.device,
    shell:
        "{params.device} {HALFPINT:q} train --settings {params.settings:q} {params.start:q}"
        " --checkpoint {params.checkpoint:q} --output {output:q} --threads {threads}"
        " 2>&1 | tee -a {log:q}"


use rule train_student as finetune_student with:
    input:
        TRAINING_DATA,
        layout.model("{student}", "fp32"),
    output:
        layout.model("{student}", "qat8"),
    log:
        "logs/finetune_student.{student}.log",
    params:
        settings=lambda wildcards: plan.train_settings(wildcards.student, finetune=True),
        checkpoint=str(layout.checkpoint("{student}", "qat8")),
        start=["--start", str(layout.model("{student}", "fp32"))],
        device=hooks.device,
