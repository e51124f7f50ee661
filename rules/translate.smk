from halfpint.stages.translate import TestTeacher, TranslateTestSet


rule translate:
    input:
        targets["translate"],


job = bind(TranslateTestSet)


rule translate_test_set:
    input:
        model=layout.model("{student}", "{stage}"),
        source=layout.test_source("{test}"),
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
        decoding=job.decoding_options,
        revision=job.revision,
    shell:
        "{HALFPINT:q} translate --model {input.model:q} --dtype {wildcards.dtype}"
        " {params.decoding} --threads {threads} --input {input.source:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"


job = bind(TestTeacher, role="teacher")


rule test_teacher:
    input:
        teacher=job.teacher_files,
        source=layout.test_source("{test}"),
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
        decoding=job.decoding_options,
        settings=job.unrecorded("teacher_settings"),
        revision=job.revision,
        device=executor.device,
    shell:
        "{params.device} {HALFPINT:q} teacher translate --settings {params.settings:q}"
        " {params.decoding} --threads {threads} --input {input.source:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"
