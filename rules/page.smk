from halfpint.stages.page import WritePage

job = bind(WritePage)


rule write_page:
    input:
        layout.SUMMARY_JSON,
        layout.CLEANING,
        layout.held_out(TESTS),
        [layout.tm_matches(test) for test in TESTS],
        models=job.models,
    output:
        layout.PAGE,
        layout.VERDICT,
        [layout.model_card(model) for model in WritePage(plan).models],
    log:
        "logs/write_page.log",
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        origin=job.unrecorded("provenance"),
        revision=job.revision,
    shell:
        "{HALFPINT:q} page --settings {params.settings:q} --origin {params.origin:q}"
        " 2>&1 | tee -a {log:q}"
