rule translate:
    input:
        plan.translations(),
        teaching.translations(),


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
    threads: 1
    resources:
        **claims.on_cpu,
    params:
        decoding=plan.decoding_options(),
        revision=REVISIONS["translate"],
    shell:
        "{HALFPINT:q} translate --model {input.model:q} --dtype {wildcards.dtype}"
        " {params.decoding} --threads {threads} --input {input.source:q} --output {output:q}"
        " 2>&1 | tee -a {log:q}"
