from halfpint.stages.mix import MixCorpus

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
