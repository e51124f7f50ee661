from halfpint.stages.time import TimeSystem, TimeTeacher

job = bind(TimeSystem)


rule time_system:
    input:
        model=layout.model("{student}", "{stage}"),
        sources=[layout.test_source(test) for test in TESTS],
    output:
        layout.timing("{student}", "{stage}", "{dtype}"),
    log:
        "logs/time_system/{student}/{stage}.{dtype}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding_options,
        latency=f"--latency-sentences {plan.config.evaluate.latency_sentences}",
        revision=job.revision,
    shell:
        "{HALFPINT:q} time --model {input.model:q} --dtype {wildcards.dtype}"
        " {params.decoding} {params.latency} --threads 1 --input {input.sources:q}"
        " --output {output:q} 2>&1 | tee -a {log:q}"


job = bind(TimeTeacher, role="teacher")


rule time_teacher:
    input:
        teacher=job.teacher_files,
        sources=[layout.test_source(test) for test in TESTS],
    output:
        layout.TEACHER_TIMING,
    log:
        "logs/time_teacher.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding_options,
        latency=plan.config.evaluate.latency_sentences,
        settings=job.unrecorded("teacher_settings"),
        revision=job.revision,
    shell:
        "{HALFPINT:q} teacher time --settings {params.settings:q} {params.decoding}"
        " --latency-sentences {params.latency} --input {input.sources:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"
