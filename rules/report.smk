from halfpint.stages.report import WriteReport


rule evaluate:
    input:
        targets["evaluate"],


job = bind(WriteReport)


rule write_report:
    input:
        job.reads(
            cleaning=layout.CLEANING,
            references=job.references,
            teachers=targets["teacher"],
            distilled=[layout.distilled_counts(role) for role in plan.config.distilled_roles],
            models=targets["student"] + targets["binarize"],
            shortlists=targets["shortlist"],
            exports=targets["export"],
            translations=targets["translate"],
            timings=job.timings,
        ),
    output:
        layout.SUMMARY_JSON,
        layout.SUMMARY_MARKDOWN,
    log:
        "logs/write_report.log",
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} report --settings {params.settings:q}"
