from halfpint.stages.references import TranslateReferences

if TranslateReferences.planned(plan):
    job = bind(TranslateReferences, role="teacher")

    rule translate_references:
        input:
            job.reads(teacher=job.teacher_files, sources=job.sources, check=job.checks),
        output:
            list(plan.config.data.missing_references.values()),
        log:
            "logs/translate_references.log",
        conda:
            hooks.environment
        threads: job.threads
        resources:
            **job.resources,
        params:
            settings=job.teacher_settings,
            sets=job.sets,
            decoding=job.decoding,
            device=executor.device,
        shell:
            "{JOB:q} {log:q} {params.device} {HALFPINT:q} references"
            " --settings {params.settings:q} {params.sets:q} {params.decoding} --threads {threads}"
