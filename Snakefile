import os
import sys
from importlib.util import find_spec

if not find_spec("halfpint"):  # This is a plain clone, with only the dependencies installed.
    sys.path.insert(0, os.path.join(workflow.basedir, "scripts"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))

from halfpint.formats import layout
from halfpint.pipeline.hooks import Hooks
from halfpint.pipeline.job import target_files
from halfpint.stages import STAGES

hooks = Hooks(workflow)
plan = hooks.plan
targets = target_files(plan)
TESTS = plan.config.data.test_names
HALFPINT = hooks.halfpint
# A command after `{JOB:q} {log:q}` is logged and recorded, and is skipped if its work exists.
JOB = [*HALFPINT, "job"]
executor = hooks.executor
executor.share_resources("pretrain_model", like="train_student")
executor.share_resources("pretrain_teacher", like="finetune_teacher")
executor.share_resources("train_ensemble_member", like="train_teacher")
executor.share_resources("check_teacher", like="translate_shard")
executor.share_resources("translate_references", like="translate_shard")
# After `job = bind(LearnVocab)`, a rule's `job.settings` is that job's property `settings`.
bind = hooks.bind


workdir: hooks.workdir


wildcard_constraints:
    student="[^/]+",
    test="[^/]+",
    shape="[^/]+",
    role="teacher|back_translation",
    shard="[0-9]+",
    stage="[a-z0-9]+",
    target="[a-z0-9]+",
    dtype="[a-z0-9]+",


rule all:
    input:
        targets["all"],


for stage_name in STAGES:

    include: f"rules/{stage_name}.smk"


onstart:
    hooks.on_start()


onsuccess:
    hooks.on_success()


onerror:
    hooks.on_error()
