from halfpint.stages.mix import EncodeBothWays, EncodeForParent, MixCorpus

job = bind(MixCorpus)


rule mix_corpus:
    input:
        job.reads(
            pairs=layout.TRAIN_PAIRS,
            cleaning=layout.CLEANING,
            vocabulary=job.vocabulary,
            translations=job.translations,
        ),
    output:
        [layout.mixed("{student}", "{stage}") / name for name in layout.MIXED_FILES],
    log:
        "logs/mix_corpus.{student}.{stage}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        start=job.start_option,
        folder=job.output,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} mix --settings {params.settings:q} {params.start:q}"
        " --output {params.folder:q}"


if plan.config.adapts_parent:
    job = bind(EncodeForParent)

    use rule mix_corpus as encode_for_parent with:
        input:
            job.reads(pairs=layout.TRAIN_PAIRS, cleaning=layout.CLEANING, parent=job.start),
        output:
            EncodeForParent(plan).outputs,
        log:
            "logs/encode_for_parent.log",
        threads: job.threads
        resources:
            **job.resources,
        params:
            settings=job.settings,
            start=job.start_option,
            folder=job.output,


if EncodeBothWays.planned(plan):
    job = bind(EncodeBothWays)

    use rule mix_corpus as encode_both_ways with:
        input:
            job.reads(
                pairs=layout.TRAIN_PAIRS,
                cleaning=layout.CLEANING,
                vocabulary=layout.VOCABULARY,
            ),
        output:
            EncodeBothWays(plan).outputs,
        log:
            "logs/encode_both_ways.log",
        threads: job.threads
        resources:
            **job.resources,
        params:
            settings=job.settings,
            start=job.start_option,
            folder=job.output,
