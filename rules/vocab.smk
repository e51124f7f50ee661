from halfpint.stages.vocab import LearnVocab


rule vocab:
    input:
        targets["vocab"],


job = bind(LearnVocab)


rule learn_vocab:
    input:
        layout.TRAIN_PAIRS,
        layout.CLEANING,
        list(layout.MONOLINGUAL.values()),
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
        revision=job.revision,
    shell:
        "{HALFPINT:q} vocab --settings {params.settings:q} 2>&1 | tee -a {log:q}"
