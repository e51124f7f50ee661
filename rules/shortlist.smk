from halfpint.formats.variants import QAT4, QAT8, SHORTLISTED4, SHORTLISTED8
from halfpint.stages.shortlist import AddShortlist


rule shortlist:
    input:
        targets["shortlist"],


job = bind(AddShortlist, bits=8)


rule shortlist_student:
    input:
        job.reads(
            model=layout.model("{student}", QAT8),
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
        ),
    output:
        model=layout.model("{student}", SHORTLISTED8),
        trial=layout.shortlist_check("{student}", 8),
    log:
        "logs/shortlist_student.{student}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        options=job.options,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} shortlist --settings {params.settings:q}"
        " --model {input.model:q} {params.options:q} --output {output.model:q}"
        " --trial {output.trial:q}"


job = bind(AddShortlist, bits=4)


use rule shortlist_student as shortlist_student_4bit with:
    input:
        job.reads(
            model=layout.model("{student}", QAT4),
            data=job.data,
            vocabulary=job.vocabulary,
            valid=layout.VALID_PAIRS,
        ),
    output:
        model=layout.model("{student}", SHORTLISTED4),
        trial=layout.shortlist_check("{student}", 4),
    log:
        "logs/shortlist_student_4bit.{student}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        options=job.options,
