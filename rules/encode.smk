from halfpint.stages.encode import EncodeCorpus, EncodeShard

if plan.shards == 1:
    job = bind(EncodeCorpus)

    rule encode_corpus:
        input:
            layout.TRAIN_PAIRS,
            layout.VOCABULARY,
            weights=plan.weights_file,
        output:
            [layout.ENCODED / name for name in layout.ENCODED_FILES],
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        params:
            revision=job.revision,
        shell:
            "{HALFPINT:q} encode 2>&1 | tee -a {log:q}"

else:
    job = bind(EncodeShard)

    # The corpus is no input here, or every shard's job would hash all of it. The join has it.
    rule encode_shard:
        input:
            layout.CLEANING,
            layout.VOCABULARY,
        output:
            temp(directory(layout.encoded_shard("{shard}"))),
        log:
            "logs/encode_shard/{shard}.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        params:
            identity=job.corpus_identity,
        shell:
            "{HALFPINT:q} encode --shards {plan.shards} --shard {wildcards.shard}"
            " 2>&1 | tee -a {log:q}"

    job = bind(EncodeCorpus)

    rule encode_corpus:
        input:
            layout.TRAIN_PAIRS,
            shards=job.shards,
        output:
            [layout.ENCODED / name for name in layout.ENCODED_FILES],
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        params:
            revision=job.revision,
        shell:
            "{HALFPINT:q} encode --shards {plan.shards} 2>&1 | tee -a {log:q}"
