from halfpint.stages.corpus import CleanCorpus, CleanShard, SplitCorpus


rule corpus:
    input:
        targets["corpus"],


job = bind(SplitCorpus)


rule split_corpus:
    input:
        job.reads(),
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
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} corpus --settings {params.settings:q} --split"


job = bind(CleanShard)


rule clean_shard:
    input:
        job.reads(shards=layout.RAW_SHARDS),
    output:
        temp(directory(layout.filtered_shard("{shard}"))),
    log:
        "logs/clean_shard/{shard}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} corpus --settings {params.settings:q}"
        " --shard {wildcards.shard}"


job = bind(CleanCorpus)


rule clean_corpus:
    input:
        job.reads(shards=job.inputs),
    output:
        CleanCorpus(plan).outputs,
    log:
        "logs/clean_corpus.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} corpus --settings {params.settings:q}"
