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
    resources:
        cpu_slots=hooks.own_slots,
    params:
        revision=REVISIONS["export"],
    shell:
        "{HALFPINT:q} export --model {input.model:q} --to {wildcards.target}"
        " --calibration {input.calibration:q} --output {output:q} 2>&1 | tee -a {log:q}"
