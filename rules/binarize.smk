localrules:
    round_student,
    round_student_4bit,


rule binarize:
    input:
        plan.models(*plan.stages("int", "ptq")),


rule binarize_student:
    input:
        lambda wildcards: delivery.to_binarize(wildcards.student, 8),
    output:
        layout.model("{student}", "int8"),
    log:
        "logs/binarize_student.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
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


rule binarize_student_4bit:
    input:
        lambda wildcards: delivery.to_binarize(wildcards.student, 4),
    output:
        layout.model("{student}", "int4"),
    log:
        "logs/binarize_student_4bit.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        revision=REVISIONS["binarize"],
    shell:
        "{HALFPINT:q} binarize --bits 4 --model {input:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"


use rule binarize_student_4bit as round_student_4bit with:
    input:
        layout.model("{student}", "fp32"),
    output:
        layout.model("{student}", "ptq4"),
    log:
        "logs/round_student_4bit.{student}.log",
