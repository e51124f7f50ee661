"""This registry is the pipeline's table of contents.

Each stage has a module here and a file in rules/, both of its name, and a command of that name.
Targets, revisions, resources and estimates all come from the `STAGE` in its module. To add one,
see docs/internals/adding-a-stage.md.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from halfpint.pipeline.job import Stage

# In the order in which they run. The modules are imported on demand, so that commands start fast.
STAGES = {
    "corpus": "clean the corpus, and set aside the validation and test sets",
    "copy": "copy an existing model, or its vocabulary, into the run",
    "vocab": "learn the subword vocabulary",
    "encode": "tokenize the training pairs",
    "pretrain": "pre-train a model by denoising, or go on pre-training a published one",
    "teacher": "download, describe, fine-tune, check, test or time a teacher",
    "references": "have the teacher translate held-out lines that have no references",
    "distill": "translate one shard of the corpus with a teacher",
    "merge": "join and filter a teacher's shards",
    "prune": "cut a parent down to a student",
    "mix": "mix, augment and tokenize a student's training data",
    "align": "align the words of the training pairs, for guided alignment",
    "train": "train a model, or fine-tune it for quantization",
    "shortlist": "build a lexical shortlist, and keep it if it costs no quality",
    "binarize": "quantize an fp32 model to 8 or 4 bits",
    "export": "write a model for Bergamot, Marian or CTranslate2",
    "translate": "translate stdin to stdout",
    "time": "measure a model's throughput, latency and memory",
    "lookup": "find each test sentence's closest training pair",
    "report": "score the translations, and write the summary",
    "page": "write the HTML report, the verdict and the model cards",
    "gates": "fail if a model is outside the config's limits",
}


@cache
def load_stages() -> "dict[str, Stage]":
    return {name: import_module(f"{__name__}.{name}").STAGE for name in STAGES}
