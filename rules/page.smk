from halfpint.stages.page import WritePage

job = bind(WritePage)


rule write_page:
    input:
        job.reads(
            summary=layout.SUMMARY_JSON,
            cleaning=layout.CLEANING,
            held_out=layout.held_out(TESTS),
            matches=[layout.tm_matches(test) for test in plan.config.scored_tests],
            translations=job.translations,
            models=job.models,
        ),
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
        origin=job.provenance,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} page --settings {params.settings:q}"
        " --origin {params.origin:q}"
