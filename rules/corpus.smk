# The data's paths reach the shell as a global and its checksums as a param: changed data reruns
# this rule, and touched or moved data does not.
CORPUS_SETTINGS = plan.corpus_settings()


rule corpus:
    input:
        layout.CLEANING,


# A large corpus is split, and filtered in shards. `clean_corpus` then only joins them.
rule split_corpus:
    output:
        temp(directory(layout.RAW_SHARDS)),
    log:
        "logs/split_corpus.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        identity=lambda wildcards: plan.corpus_identity(),
        revision=REVISIONS["corpus"],
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} --split 2>&1 | tee -a {log:q}"


rule clean_shard:
    input:
        layout.RAW_SHARDS,
    output:
        temp(directory(layout.filtered_shard("{shard}"))),
    log:
        "logs/clean_shard/{shard}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} --shard {wildcards.shard}"
        " 2>&1 | tee -a {log:q}"


rule clean_corpus:
    input:
        plan.in_shards(layout.filtered_shard),
        [layout.RAW_SHARDS] if plan.shards > 1 else [],
    output:
        layout.TRAIN_PAIRS,
        layout.VALID_PAIRS,
        layout.CLEANING,
        list(layout.MONOLINGUAL.values()),
        [layout.test_source(test) for test in plan.config.data.test_names],
        [layout.test_reference(test) for test in plan.config.data.test_names],
    log:
        "logs/clean_corpus.log",
    conda:
        hooks.environment
    threads: claims.threads(2 if plan.shards > 1 else 1)
    resources:
        **claims.on_cpu,
    params:
        identity=lambda wildcards: plan.corpus_identity(),
        revision=REVISIONS["corpus"],
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} 2>&1 | tee -a {log:q}"
