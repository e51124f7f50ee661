rule binarize:
    input:
        plan.models("int8", "ptq8"),


rule binarize_student:
    input:
        lambda wildcards: delivery.to_binarize(wildcards.student),
    output:
        layout.model("{student}", "int8"),
    log:
        "logs/binarize_student.{student}.log",
    resources:
        cpu_slots=hooks.own_slots,
    params:
        revision=REVISIONS["binarize"],
    shell:
        "{HALFPINT:q} binarize --model {input:q} --output {output:q} 2>&1 | tee -a {log:q}"


# The same with no fine-tune, so that the summary shows what the fine-tune is worth.
use rule binarize_student as round_student with:
    input:
        layout.model("{student}", "fp32"),
    output:
        layout.model("{student}", "ptq8"),
    log:
        "logs/round_student.{student}.log",
