from halfpint.stages.gates import CheckGates

job = bind(CheckGates)


rule check_gates:
    input:
        job.reads(verdict=layout.VERDICT),
    output:
        layout.GATES_PASSED,
    log:
        "logs/check_gates.log",
    retries: 0
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} gates"
