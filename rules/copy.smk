from halfpint.formats.variants import GIVEN
from halfpint.stages.copy import CopyStart, CopyTeacher, CopyVocab


localrules:
    copy_teacher,


job = bind(CopyStart)


rule copy_start:
    input:
        job.reads(),
    output:
        layout.model("{student}", GIVEN),
    log:
        "logs/copy_start.{student}.log",
    localrule: True
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        model=job.original,
        part=job.options,
        target=job.target_language,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} copy --model {params.model:q} {params.part}"
        " --to {params.target:q} --output {output:q}"


job = bind(CopyTeacher)


use rule copy_start as copy_teacher with:
    input:
        job.reads(),
    output:
        layout.copied_teacher("{role}"),
    log:
        "logs/copy_{role}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        model=job.original,
        part=job.options,
        target=job.target_language,


if plan.config.vocab.from_model:
    job = bind(CopyVocab)

    use rule copy_start as copy_vocab with:
        input:
            job.reads(),
        output:
            layout.VOCABULARY,
        log:
            "logs/copy_vocab.log",
        threads: job.threads
        resources:
            **job.resources,
        params:
            model=job.original,
            part=job.options,
            target=job.target_language,

    localrules:
        copy_vocab,

    ruleorder: copy_vocab > learn_vocab
