from halfpint.stages.translate import TestTeacher, TranslateTestSet


rule translate:
    input:
        targets["translate"],


job = bind(TranslateTestSet)


rule translate_test_set:
    input:
        job.reads(
            model=layout.model("{student}", "{stage}"),
            source=job.source,
        ),
    output:
        layout.translation("{student}", "{stage}", "{dtype}", "{test}"),
    log:
        "logs/translate_test_set/{student}/{test}/{stage}.{dtype}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} translate --model {input.model:q} --dtype {wildcards.dtype}"
        " {params.decoding} --threads {threads} --input {input.source:q} --output {output:q}"


job = bind(TestTeacher)


rule test_teacher:
    input:
        job.reads(
            teacher=job.teacher_files,
            source=job.source,
        ),
    output:
        layout.teacher_translation("{test}"),
    log:
        "logs/test_teacher.{test}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        decoding=job.decoding,
        settings=job.teacher_settings,
        device=executor.device,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} teacher translate"
        " --settings {params.settings:q} {params.decoding} --threads {threads}"
        " --input {input.source:q} --output {output:q}"
