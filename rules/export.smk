rule export:
    input:
        delivery.exports(),


rule export_student:
    input:
        model=lambda wildcards: delivery.to_export(wildcards.student, wildcards.target),
        calibration=layout.VALID_PAIRS,
    output:
        directory(layout.exported("{student}", "{target}")),
    log:
        "logs/export_student.{student}.{target}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        revision=REVISIONS["export"],
    shell:
        "{HALFPINT:q} export --model {input.model:q} --to {wildcards.target}"
        " --calibration {input.calibration:q} --output {output:q} 2>&1 | tee -a {log:q}"
