from halfpint.stages.vocab import LearnVocab


rule vocab:
    input:
        targets["vocab"],


job = bind(LearnVocab)


rule learn_vocab:
    input:
        job.reads(cleaning=layout.CLEANING, texts=job.texts),
    output:
        layout.VOCABULARY,
    log:
        "logs/learn_vocab.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} vocab --settings {params.settings:q}"
