from halfpint.stages.report import WriteReport
from halfpint.stages.time import TimeSystem, TimeTeacher


rule evaluate:
    input:
        targets["evaluate"],


job = bind(WriteReport)


rule write_report:
    input:
        cleaning=layout.CLEANING,
        references=[layout.test_reference(test) for test in TESTS],
        teachers=targets["teacher"],
        distilled=[layout.distilled_counts(role) for role in plan.config.distilled_roles],
        models=targets["student"] + targets["binarize"],
        shortlists=targets["shortlist"],
        exports=targets["export"],
        translations=targets["translate"],
        timings=TimeSystem.planned_outputs(plan) + TimeTeacher.planned_outputs(plan),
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
        revision=job.revision,
    shell:
        "{HALFPINT:q} report --settings {params.settings:q} 2>&1 | tee -a {log:q}"
