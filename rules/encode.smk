if plan.shards == 1:

    rule encode_corpus:
        input:
            layout.TRAIN_PAIRS,
            layout.VOCABULARY,
            plan.weights(),
        output:
            layout.ENCODED / layout.IDS,
            layout.ENCODED / layout.LENGTHS,
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: 1
        resources:
            **claims.on_cpu,
        params:
            revision=REVISIONS["encode"],
        shell:
            "{HALFPINT:q} encode 2>&1 | tee -a {log:q}"

else:

    # The corpus is no input, or each job would hash all of it. The join names it for them.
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
        threads: 1
        resources:
            **claims.on_cpu,
        params:
            identity=lambda wildcards: plan.corpus_identity(),
        shell:
            "{HALFPINT:q} encode --shards {plan.shards} --shard {wildcards.shard}"
            " 2>&1 | tee -a {log:q}"

    rule encode_corpus:
        input:
            layout.TRAIN_PAIRS,
            plan.in_shards(layout.encoded_shard),
        output:
            layout.ENCODED / layout.IDS,
            layout.ENCODED / layout.LENGTHS,
        log:
            "logs/encode_corpus.log",
        conda:
            hooks.environment
        threads: 1
        resources:
            **claims.on_cpu,
        params:
            revision=REVISIONS["encode"],
        shell:
            "{HALFPINT:q} encode --shards {plan.shards} 2>&1 | tee -a {log:q}"
