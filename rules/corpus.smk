# The data's paths reach the shell as a global and its checksums as a param: changed data reruns
# this rule, and touched or moved data does not.
CORPUS_SETTINGS = plan.corpus_settings()


rule corpus:
    input:
        layout.CLEANING,


rule clean_corpus:
    output:
        layout.TRAIN_PAIRS,
        layout.VALID_PAIRS,
        layout.CLEANING,
        list(layout.MONOLINGUAL.values()),
        [layout.test_source(test) for test in plan.config.data.test_names],
        [layout.test_reference(test) for test in plan.config.data.test_names],
    log:
        "logs/clean_corpus.log",
    resources:
        cpu_slots=hooks.own_slots,
    params:
        identity=lambda wildcards: plan.corpus_identity(),
        revision=REVISIONS["corpus"],
    shell:
        "{HALFPINT:q} corpus --settings {CORPUS_SETTINGS:q} 2>&1 | tee -a {log:q}"
