from halfpint.stages.lookup import LookUpTests

job = bind(LookUpTests)


rule look_up_tests:
    input:
        job.reads(
            pairs=job.pairs,
            sources=job.sources,
        ),
    output:
        [layout.tm_matches(test) for test in plan.config.scored_tests],
    log:
        "logs/look_up_tests.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        tests=job.tests,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} lookup --tests {params.tests:q} --pairs {input.pairs:q}"
        " --threads {threads}"
