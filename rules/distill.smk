rule distill:
    input:
        teaching.distilled(),


rule translate_shard:
    input:
        lambda wildcards: teaching.files(wildcards.role),
        lambda wildcards: layout.TO_TRANSLATE[wildcards.role],
    output:
        temp(layout.shard("{role}", "{shard}")),  # Its journal can write it again.
    log:
        "logs/translate_shard/{role}.{shard}.log",
    conda:
        hooks.environment
    threads: claims.threads(4)
    resources:
        **claims.on_any_device,
    params:
        settings=lambda wildcards: teaching.shard_settings(wildcards.role, wildcards.shard),
        teacher=lambda wildcards, resources: teaching.settings(wildcards.role),
        checkpoint=str(layout.shard_journal("{role}", "{shard}")),
        device=claims.device,
    shell:
        "{params.device} {HALFPINT:q} distill --settings {params.settings:q}"
        " --teacher {params.teacher:q} --checkpoint {params.checkpoint:q} --output {output:q}"
        " --threads {threads} 2>&1 | tee -a {log:q}"


rule merge_shards:
    input:
        lambda wildcards: teaching.shards(wildcards.role),
        layout.held_out(plan.config.data.test_names),
        plan.weights(),
    output:
        layout.distilled("{role}"),
        layout.distilled_counts("{role}"),
    log:
        "logs/merge_shards.{role}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: teaching.merge_settings(wildcards.role),
        revision=REVISIONS["merge"],
    shell:
        "{HALFPINT:q} merge --settings {params.settings:q} 2>&1 | tee -a {log:q}"


rule mix_corpus:
    input:
        lambda wildcards: lessons.mix_inputs(wildcards.student, wildcards.stage),
    output:
        [layout.mixed("{student}", "{stage}") / name for name in layout.MIXED_FILES],
    log:
        "logs/mix_corpus.{student}.{stage}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: lessons.mix_settings(wildcards.student, wildcards.stage),
        start=lambda wildcards: lessons.start_option(wildcards.student),
        folder=lambda wildcards: str(layout.mixed(wildcards.student, wildcards.stage)),
        revision=REVISIONS["mix"],
    shell:
        "{HALFPINT:q} mix --settings {params.settings:q} {params.start:q} --output {params.folder:q}"
        " 2>&1 | tee -a {log:q}"
