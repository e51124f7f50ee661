import os
import sys
from importlib.util import find_spec

if not find_spec("halfpint"):  # A plain clone, with only the dependencies installed.
    sys.path.insert(0, os.path.join(workflow.basedir, "scripts"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))

from halfpint.formats import layout
from halfpint.pipeline.claims import Claims
from halfpint.pipeline.delivery import Delivery
from halfpint.pipeline.hooks import Hooks
from halfpint.pipeline.lessons import Lessons
from halfpint.pipeline.plan import REVISIONS
from halfpint.pipeline.reporting import Reporting
from halfpint.pipeline.teaching import Teaching

hooks = Hooks(workflow)
plan = hooks.plan
teaching, lessons, delivery = Teaching(plan), Lessons(plan), Delivery(plan)
reporting = Reporting(plan)
HALFPINT = hooks.halfpint
claims = Claims(workflow, plan, HALFPINT)


# Snakemake's records then lie inside the run's folder, which can be moved whole.
workdir: plan.folder


wildcard_constraints:
    student="[^/]+",
    test="[^/]+",
    role="teacher|back_translation",
    shard="[0-9]+",
    stage="[a-z0-9]+",
    target="[a-z0-9]+",
    dtype="[a-z0-9]+",


rule all:
    input:
        reporting.results(),


include: "rules/corpus.smk"
include: "rules/vocab.smk"
include: "rules/encode.smk"
include: "rules/given.smk"
include: "rules/train.smk"
include: "rules/teacher.smk"
include: "rules/distill.smk"
include: "rules/shortlist.smk"
include: "rules/binarize.smk"
include: "rules/export.smk"
include: "rules/translate.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


onstart:
    hooks.start()


onsuccess:
    hooks.succeed()


onerror:
    hooks.fail()
