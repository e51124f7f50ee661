rule vocab:
    input:
        layout.VOCABULARY,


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
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: plan.vocab_settings(),
        revision=REVISIONS["vocab"],
    shell:
        "{HALFPINT:q} vocab --settings {params.settings:q} 2>&1 | tee -a {log:q}"
