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
    resources:
        cpu_slots=hooks.own_slots,
    params:
        settings=lambda wildcards: plan.vocab_settings(),
        revision=REVISIONS["vocab"],
    shell:
        "{HALFPINT:q} vocab --settings {params.settings:q} 2>&1 | tee -a {log:q}"


rule encode_corpus:
    input:
        layout.TRAIN_PAIRS,
        layout.VOCABULARY,
    output:
        layout.ENCODED / layout.IDS,
        layout.ENCODED / layout.LENGTHS,
    log:
        "logs/encode_corpus.log",
    resources:
        cpu_slots=hooks.own_slots,
    params:
        revision=REVISIONS["encode"],
    shell:
        "{HALFPINT:q} encode 2>&1 | tee -a {log:q}"
