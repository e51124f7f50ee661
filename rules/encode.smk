from halfpint.stages.encode import EncodeCorpus, EncodeShard

if plan.shards == 1:
    job = bind(EncodeCorpus)

    rule encode_corpus:
        input:
            job.reads(
                pairs=layout.TRAIN_PAIRS,
                vocabulary=layout.VOCABULARY,
                weights=plan.weights_file,
            ),
        output:
            [layout.ENCODED / name for name in layout.ENCODED_FILES],
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        shell:
            "{JOB:q} {log:q} {HALFPINT:q} encode"

else:
    job = bind(EncodeShard)

    rule encode_shard:
        input:
            job.reads(
                cleaning=layout.CLEANING,
                vocabulary=layout.VOCABULARY,
            ),
        output:
            temp(directory(layout.encoded_shard("{shard}"))),
        log:
            "logs/encode_shard/{shard}.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        shell:
            "{JOB:q} {log:q} {HALFPINT:q} encode --shards {plan.shards} --shard {wildcards.shard}"

    job = bind(EncodeCorpus)

    rule encode_corpus:
        input:
            job.reads(
                pairs=layout.TRAIN_PAIRS,
                shards=job.shards,
            ),
        output:
            [layout.ENCODED / name for name in layout.ENCODED_FILES],
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        shell:
            "{JOB:q} {log:q} {HALFPINT:q} encode --shards {plan.shards}"
