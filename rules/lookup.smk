from halfpint.stages.lookup import LookUpTests

job = bind(LookUpTests)


rule look_up_tests:
    input:
        layout.TRAIN_PAIRS,
        [layout.test_source(test) for test in TESTS],
    output:
        [layout.tm_matches(test) for test in TESTS],
    log:
        "logs/look_up_tests.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        tests=TESTS,
        revision=job.revision,
    shell:
        "{HALFPINT:q} lookup --tests {params.tests:q} --threads {threads} 2>&1 | tee -a {log:q}"
