# Given models are copied into the run's folder. A param that takes `resources` is not recorded, so
# a changed model reruns these rules, and a moved one does not.


localrules:
    copy_teacher,


rule copy_start:
    output:
        layout.model("{student}", "given"),
    log:
        "logs/copy_start.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        identity=lambda wildcards: plan.models_given[f"students.{wildcards.student}.init_from"],
        model=lambda wildcards, resources: plan.config.students[wildcards.student].init_from,
        part=[],
    shell:
        "{HALFPINT:q} copy --model {params.model:q} {params.part} --output {output:q}"
        " 2>&1 | tee -a {log:q}"


use rule copy_start as copy_teacher with:
    output:
        layout.copied_teacher("{role}"),
    log:
        "logs/copy_{role}.log",
    params:
        identity=lambda wildcards: plan.models_given[f"{wildcards.role}.path"],
        model=lambda wildcards, resources: plan.config.teachers[wildcards.role].path,
        part=[],


if plan.config.vocab.from_model:

    use rule copy_start as copy_vocab with:
        output:
            layout.VOCABULARY,
        log:
            "logs/copy_vocab.log",
        params:
            identity=plan.models_given["vocab.from"],
            model=lambda wildcards, resources: plan.config.vocab.from_model,
            part="--vocabulary",

    localrules:
        copy_vocab,

    ruleorder: copy_vocab > learn_vocab
