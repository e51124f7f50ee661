from halfpint.stages.distill import TranslateShard


rule distill:
    input:
        targets["distill"],


job = bind(TranslateShard)


rule translate_shard:
    input:
        job.reads(
            teacher=job.teacher_files,
            sources=job.sources,
            check=job.checks,
        ),
    output:
        temp(layout.shard("{role}", "{shard}")),  # Its journal can write it again.
    log:
        "logs/translate_shard/{role}.{shard}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        teacher=job.teacher_settings,
        checkpoint=job.checkpoint,
        device=executor.device,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} distill --settings {params.settings:q}"
        " --teacher {params.teacher:q} --checkpoint {params.checkpoint:q} --output {output:q}"
        " --threads {threads}"
