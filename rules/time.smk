from halfpint.stages.time import TimeSystems, TimeTeacher

job = bind(TimeSystems)


rule time_system:
    input:
        job.reads(
            models=job.models,
            sources=[layout.test_source(test) for test in TESTS],
        ),
    output:
        TimeSystems(plan).outputs,
    log:
        "logs/time_system.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding,
        latency=job.latency,
        systems=job.system_options,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} time {params.systems:q} {params.decoding} {params.latency}"
        " --threads 1 --input {input.sources:q}"


job = bind(TimeTeacher, role="teacher")


rule time_teacher:
    input:
        job.reads(
            teacher=job.teacher_files,
            sources=[layout.test_source(test) for test in TESTS],
        ),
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
        decoding=job.decoding,
        latency=job.latency,
        settings=job.teacher_settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} teacher time --settings {params.settings:q} {params.decoding}"
        " --latency-sentences {params.latency} --input {input.sources:q} --output {output:q}"
