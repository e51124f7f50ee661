from halfpint.stages.merge import MergeShards

job = bind(MergeShards)


rule merge_shards:
    input:
        job.reads(
            shards=job.shards,
            held_out=layout.held_out(TESTS),
            weights=plan.weights_file,
        ),
    output:
        layout.distilled("{role}"),
        layout.distilled_counts("{role}"),
    log:
        "logs/merge_shards.{role}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} merge --settings {params.settings:q}"
