# This is a separate workflow, for `halfpint estimate --profile`. Its rules have the real ones' names,
# so the profile gives each trial the partition and the GPUs of the jobs that it times.
from halfpint.pipeline.estimate import planned_trials
from halfpint.pipeline.plan import Plan
from halfpint.pipeline.rules import Executor
from halfpint.pipeline.sample_run import Trial
from halfpint.pipeline.software import halfpint_command

HALFPINT = halfpint_command(conda=False)
executor = Executor(workflow, HALFPINT)
trials = planned_trials(Plan.from_environment())
threads_by_rule = {trial.rule: max(job.threads for job in jobs) for trial, jobs in trials.items()}
rule_order = list(threads_by_rule)


rule all:
    input:
        [trial.result_file for trial in trials],


for position, rule_name in enumerate(rule_order):

    rule:
        name:
            rule_name
        input:
            [trial.result_file for trial in trials if trial.rule in rule_order[:position]],
        output:
            Trial(rule_name, "{subject}").result_file,
        log:
            Trial(rule_name, "{subject}").result_file.with_suffix(".log"),
        threads: lambda wildcards, count=threads_by_rule[rule_name]: executor.cap_threads(count)
        resources:
            mem_mb=12_000 if threads_by_rule[rule_name] > 2 else 4_000,
            runtime=30,
        params:
            device=executor.device,
            gpus=executor.gpus,
        shell:
            "{params.device} {HALFPINT:q} trial {rule} {wildcards.subject:q} --threads {threads}"
            " --gpus {params.gpus} 2>&1 | tee -a {log:q}"
