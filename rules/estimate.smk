# A workflow of its own, for `halfpint estimate --profile`. Its rules have the real ones' names, so
# the profile gives each trial the partition and the GPUs of what it tries.
from halfpint.pipeline.estimation.trials import trials_of
from halfpint.pipeline import software
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.claims import Claims

plan = Plan.shared()
trials = trials_of(plan)
HALFPINT = software.command(conda=False)
claims = Claims(workflow, plan, HALFPINT)


rule all:
    input:
        [trial.result for trial in trials],


for trial in {trial.rule: trial._replace(subject="{subject}") for trial in trials}.values():

    rule:
        name:
            trial.rule
        input:
            [earlier.result for earlier in trials if earlier.turn < trial.turn],
        output:
            trial.result,
        log:
            trial.result.with_suffix(".log"),
        threads: claims.threads(trial.threads)
        resources:
            mem_mb=12_000 if trial.threads > 1 else 4_000,
            runtime=30,
        params:
            device=claims.device,
            gpus=claims.gpus,
        shell:
            "{params.device} {HALFPINT:q} trial {rule} {wildcards.subject:q} --threads {threads}"
            " --gpus {params.gpus} 2>&1 | tee -a {log:q}"
