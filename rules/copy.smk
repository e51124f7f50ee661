from halfpint.formats.variants import GIVEN
from halfpint.stages.copy import CopyStart, CopyTeacher, CopyVocab


localrules:
    copy_teacher,


job = bind(CopyStart)


rule copy_start:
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
        identity=job.checksum,
        model=job.unrecorded("original"),
        part=job.options,
    shell:
        "{HALFPINT:q} copy --model {params.model:q} {params.part} --output {output:q}"
        " 2>&1 | tee -a {log:q}"


job = bind(CopyTeacher)


use rule copy_start as copy_teacher with:
    output:
        layout.copied_teacher("{role}"),
    log:
        "logs/copy_{role}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        identity=job.checksum,
        model=job.unrecorded("original"),
        part=job.options,


if plan.config.vocab.from_model:
    job = bind(CopyVocab)

    use rule copy_start as copy_vocab with:
        output:
            layout.VOCABULARY,
        log:
            "logs/copy_vocab.log",
        threads: job.threads
        resources:
            **job.resources,
        params:
            identity=job.checksum,
            model=job.unrecorded("original"),
            part=job.options,

    localrules:
        copy_vocab,

    ruleorder: copy_vocab > learn_vocab
