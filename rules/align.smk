from halfpint.stages.align import AlignCorpus, AlignMix

job = bind(AlignCorpus)


rule align_corpus:
    input:
        job.reads(data=job.inputs),
    output:
        layout.ENCODED / layout.ALIGNMENT,
    log:
        "logs/align_corpus.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        options=job.options,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} align {params.options:q}"


job = bind(AlignMix)


use rule align_corpus as align_mix with:
    input:
        job.reads(data=job.inputs),
    output:
        layout.mixed("{student}", "{stage}") / layout.ALIGNMENT,
    log:
        "logs/align_mix.{student}.{stage}.log",
    threads: job.threads
    resources:
        **job.resources,
    params:
        options=job.options,
