rule evaluate:
    input:
        layout.SUMMARY_JSON,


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
        settings=lambda wildcards: plan.report_settings(),
        revision=REVISIONS["report"],
    shell:
        "{HALFPINT:q} report --settings {params.settings:q} 2>&1 | tee -a {log:q}"
