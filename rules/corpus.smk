from halfpint.stages.corpus import CleanCorpus, CleanShard, SplitCorpus

# The data's paths reach the shell as a global, and its checksums as a param. So changed data reruns
# these rules, and touched or moved data does not.
CORPUS_SETTINGS = settings_json(CleanCorpus(plan).settings)


rule corpus:
    input:
        targets["corpus"],


job = bind(SplitCorpus)


rule split_corpus:
    output:
        temp(directory(layout.RAW_SHARDS)),
    log:
        "logs/split_corpus.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        identity=job.identity,
        revision=job.revision,
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} --split 2>&1 | tee -a {log:q}"


job = bind(CleanShard)


rule clean_shard:
    input:
        layout.RAW_SHARDS,
    output:
        temp(directory(layout.filtered_shard("{shard}"))),
    log:
        "logs/clean_shard/{shard}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} --shard {wildcards.shard}"
        " 2>&1 | tee -a {log:q}"


job = bind(CleanCorpus)


rule clean_corpus:
    input:
        shards=job.shards,
    output:
        layout.TRAIN_PAIRS,
        layout.CLEANING,
        list(layout.MONOLINGUAL.values()),
        layout.held_out(TESTS),
    log:
        "logs/clean_corpus.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        identity=job.identity,
        revision=job.revision,
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} 2>&1 | tee -a {log:q}"
