from halfpint.formats.variants import FP32, INT4, INT8, PARENT8, PTQ4, PTQ8
from halfpint.stages.binarize import Binarize, RoundParent


localrules:
    round_student,
    round_student_4bit,


rule binarize:
    input:
        targets["binarize"],


job = bind(Binarize, variant=INT8)


rule binarize_student:
    input:
        job.reads(model=job.model),  # qat8, or its copy with a shortlist.
    output:
        layout.model("{student}", INT8),
    log:
        "logs/binarize_student.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} binarize --model {input.model:q} --output {output:q}"


job = bind(Binarize, variant=PTQ8)


use rule binarize_student as round_student with:
    input:
        job.reads(model=layout.model("{student}", FP32)),
    output:
        layout.model("{student}", PTQ8),
    log:
        "logs/round_student.{student}.log",


job = bind(Binarize, variant=INT4)


rule binarize_student_4bit:
    input:
        job.reads(model=job.model),  # qat4, or its copy with a shortlist.
    output:
        layout.model("{student}", INT4),
    log:
        "logs/binarize_student_4bit.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} binarize --bits 4 --model {input.model:q} --output {output:q}"


job = bind(Binarize, variant=PTQ4)


use rule binarize_student_4bit as round_student_4bit with:
    input:
        job.reads(model=layout.model("{student}", FP32)),
    output:
        layout.model("{student}", PTQ4),
    log:
        "logs/round_student_4bit.{student}.log",


job = bind(RoundParent, variant=PARENT8)


rule round_parent:
    input:
        job.reads(model=job.model),
    output:
        layout.model("{student}", PARENT8),
    log:
        "logs/round_parent.{student}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} binarize --bits 8 --model {input.model:q} --output {output:q}"
