from halfpint.formats.variants import PRUNED
from halfpint.stages.prune import PruneStudent


rule prune:
    input:
        targets["prune"],


job = bind(PruneStudent)


rule prune_student:
    input:
        job.reads(parent=job.parent, pairs=job.pairs),
    output:
        layout.model("{student}", PRUNED),
    log:
        "logs/prune_student.{student}.log",
    conda:
        hooks.environment
    threads: job.threads
    resources:
        **job.resources,
    params:
        settings=job.settings,
    shell:
        "{JOB:q} {log:q} {HALFPINT:q} prune --settings {params.settings:q}"
        " --parent {input.parent:q} --pairs {input.pairs:q} --output {output:q} --threads {threads}"
