rule write_report:
    input:
        layout.CLEANING,
        plan.models("fp32", *plan.stages("ptq", "int")),
        plan.translations(),
        plan.timings(),
        plan.baselines(),
        teaching.reported(),
        delivery.trials(),
        delivery.exports(),
        [layout.test_reference(test) for test in plan.config.data.test_names],
    output:
        layout.SUMMARY_JSON,
        layout.SUMMARY_MARKDOWN,
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: reporting.summary_settings(),
        revision=REVISIONS["report"],
    shell:
        "{HALFPINT:q} report --settings {params.settings:q} 2>&1 | tee -a {log:q}"


rule write_page:
    input:
        layout.SUMMARY_JSON,
        layout.CLEANING,
        layout.held_out(plan.config.data.test_names),
        reporting.lookups(),
        reporting.models(),
    output:
        layout.PAGE,
        layout.VERDICT,
        reporting.cards(),
    log:
        "logs/write_page.log",
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: reporting.page_settings(),
        origin=lambda wildcards, resources: reporting.origin(),  # It has paths: not recorded.
        revision=REVISIONS["page"],
    shell:
        "{HALFPINT:q} page --settings {params.settings:q} --origin {params.origin:q}"
        " 2>&1 | tee -a {log:q}"


# Apart from the page, as Snakemake deletes what a failed job wrote.
rule check_gates:
    input:
        layout.VERDICT,
    output:
        layout.GATES_PASSED,
    log:
        "logs/check_gates.log",
    retries: 0
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    shell:
        "{HALFPINT:q} gates 2>&1 | tee -a {log:q}"
