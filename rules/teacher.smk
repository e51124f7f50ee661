# A param that takes `resources` is not recorded. Paths travel that way, and checksums as `identity`.


rule teacher:
    input:
        teaching.cards(),


use rule train_student as train_teacher with:
    input:
        layout.ENCODED / layout.IDS,
        layout.ENCODED / layout.LENGTHS,
        layout.VOCABULARY,
        layout.VALID_PAIRS,
    output:
        layout.trained_teacher("{role}"),
    log:
        "logs/train_{role}.log",
    wildcard_constraints:
        role="teacher",
    params:
        settings=lambda wildcards: teaching.train_settings(wildcards.role),
        checkpoint=str(layout.teacher_checkpoint("{role}")),
        start=[],
        device=claims.launcher,


use rule train_teacher as train_back_translation with:
    wildcard_constraints:
        role="back_translation",


# First of all, so that a wrong name or language shows at once.
rule describe_teacher:
    input:
        lambda wildcards: teaching.model(wildcards.role),
    output:
        layout.teacher_card("{role}"),
    log:
        "logs/describe_{role}.log",
    wildcard_constraints:
        role=teaching.roles_pattern(finetuned=False),
    priority: 1
    localrule: not teaching.has_pretrained()
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        identity=lambda wildcards: teaching.identity(wildcards.role),
        settings=lambda wildcards, resources: teaching.settings(wildcards.role),
        device=claims.device,
    shell:
        "{params.device} {HALFPINT:q} teacher describe --settings {params.settings:q}"
        " --threads {threads} 2>&1 | tee -a {log:q}"


use rule describe_teacher as finetune_teacher with:
    input:
        layout.TRAIN_PAIRS,
        layout.VALID_PAIRS,
        plan.weights(),
    output:
        layout.teacher_card("{role}"),
        directory(layout.finetuned_teacher("{role}")),
    log:
        "logs/finetune_{role}.log",
    wildcard_constraints:
        role=teaching.roles_pattern(finetuned=True),
    threads: claims.threads(8)
    resources:
        **claims.on_any_device,
    params:
        identity=lambda wildcards: teaching.identity(wildcards.role),
        settings=lambda wildcards, resources: teaching.settings(wildcards.role),
        checkpoint=str(layout.teacher_checkpoint("{role}")),  # For `--forcerun` to delete.
        device=claims.launcher,


rule test_teacher:
    input:
        teacher=lambda wildcards: teaching.files("teacher"),
        source=layout.test_source("{test}"),
    output:
        layout.teacher_translation("{test}"),
    log:
        "logs/test_teacher.{test}.log",
    conda:
        hooks.environment
    threads: claims.threads(4)
    resources:
        **claims.on_any_device,
    params:
        decoding=lambda wildcards: teaching.decoding_options(),
        settings=lambda wildcards, resources: teaching.settings("teacher"),
        revision=REVISIONS["translate"],
        device=claims.device,
    shell:
        "{params.device} {HALFPINT:q} teacher translate --settings {params.settings:q}"
        " {params.decoding} --threads {threads} --input {input.source:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"


rule time_teacher:
    input:
        teacher=lambda wildcards: teaching.files("teacher"),
        sources=[layout.test_source(test) for test in plan.config.data.test_names],
    output:
        layout.TEACHER_TIMING,
    log:
        "logs/time_teacher.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.alone,
    params:
        decoding=lambda wildcards: teaching.decoding_options(),
        latency=plan.config.evaluate.latency_sentences,
        settings=lambda wildcards, resources: teaching.settings("teacher"),
        revision=REVISIONS["time"],
    shell:
        "{HALFPINT:q} teacher time --settings {params.settings:q} {params.decoding}"
        " --latency-sentences {params.latency} --input {input.sources:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"
