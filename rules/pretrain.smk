from halfpint.data.denoising import TEXT_FILES
from halfpint.stages.pretrain import EncodeText, PretrainModel, PretrainTeacher


rule pretrain:
    input:
        targets["pretrain"],


job = bind(EncodeText)


rule encode_text:
    input:
        job.reads(text=TEXT_FILES, vocabulary=layout.VOCABULARY),
    output:
        EncodeText(plan).outputs,
    log:
        "logs/encode_text.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} pretrain encode"


job = bind(PretrainModel)


rule pretrain_model:
    input:
        job.reads(data=job.data, vocabulary=layout.VOCABULARY, valid=layout.VALID_PAIRS),
    output:
        layout.pretrained("{shape}"),
    log:
        "logs/pretrain_model.{shape}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
        checkpoint=job.checkpoint,
        device=executor.launcher,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} pretrain model --settings {params.settings:q}"
        " --checkpoint {params.checkpoint:q} --output {output:q} --threads {threads}"


job = bind(PretrainTeacher)


rule pretrain_teacher:
    input:
        job.reads(text=TEXT_FILES, valid=layout.VALID_PAIRS, download=job.downloads),
    output:
        directory(layout.pretrained_teacher("{role}")),
    log:
        "logs/pretrain_{role}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.teacher_settings,
        checkpoint=job.checkpoint,  # For the progress bar.
        device=executor.launcher,
    shell:
        "{JOB:q} {log:q} {params.device} {HALFPINT:q} pretrain teacher"
        " --settings {params.settings:q} --threads {threads}"
