rule evaluate:
    input:
        reporting.results(),


rule time_system:
    input:
        model=layout.model("{student}", "{stage}"),
        sources=[layout.test_source(test) for test in plan.config.data.test_names],
    output:
        layout.timing("{student}", "{stage}", "{dtype}"),
    log:
        "logs/time_system/{student}/{stage}.{dtype}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.alone,
    params:
        decoding=plan.decoding_options(),
        latency=f"--latency-sentences {plan.config.evaluate.latency_sentences}",
        revision=REVISIONS["time"],
    shell:
        "{HALFPINT:q} time --model {input.model:q} --dtype {wildcards.dtype}"
        " {params.decoding} {params.latency} --threads 1 --input {input.sources:q}"
        " --output {output:q} 2>&1 | tee -a {log:q}"


rule look_up_tests:
    input:
        layout.TRAIN_PAIRS,
        [layout.test_source(test) for test in plan.config.data.test_names],
    output:
        reporting.lookups(),
    log:
        "logs/look_up_tests.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        tests=plan.config.data.test_names,
        revision=REVISIONS["lookup"],
    shell:
        "{HALFPINT:q} lookup --tests {params.tests:q} --threads {threads} 2>&1 | tee -a {log:q}"
