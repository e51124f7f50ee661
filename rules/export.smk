from halfpint.stages.export import ExportStudent


rule export:
    input:
        targets["export"],


job = bind(ExportStudent)


rule export_student:
    input:
        job.reads(
            model=job.model,  # int8, or fp32 for Marian.
            calibration=layout.VALID_PAIRS,
        ),
    output:
        directory(layout.exported("{student}", "{target}")),
    log:
        "logs/export_student.{student}.{target}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} export --model {input.model:q} --to {wildcards.target}"
        " --calibration {input.calibration:q} --output {output:q}"
