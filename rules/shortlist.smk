rule shortlist:
    input:
        delivery.trials(),


rule shortlist_student:
    input:
        lambda wildcards: delivery.shortlist_inputs(wildcards.student),
        model=layout.model("{student}", "qat8"),
    output:
        model=layout.shortlisted("{student}", 8),
        trial=layout.shortlist_check("{student}", 8),
    log:
        "logs/shortlist_student.{student}.log",
    conda:
        hooks.environment
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        settings=lambda wildcards: delivery.shortlist_settings(wildcards.student),
        options=lambda wildcards: delivery.shortlist_options(wildcards.student),
        revision=REVISIONS["shortlist"],
    shell:
        "{HALFPINT:q} shortlist --settings {params.settings:q} --model {input.model:q}"
        " {params.options:q} --output {output.model:q} --trial {output.trial:q}"
        " 2>&1 | tee -a {log:q}"


use rule shortlist_student as shortlist_student_4bit with:
    input:
        lambda wildcards: delivery.shortlist_inputs(wildcards.student),
        model=layout.model("{student}", "qat4"),
    output:
        model=layout.shortlisted("{student}", 4),
        trial=layout.shortlist_check("{student}", 4),
    log:
        "logs/shortlist_student_4bit.{student}.log",
