"""A tiny prepared run, and ways to train in it: in this process, or through the command."""

import json
import re

from halfpint.config.data import Data, Vocab
from halfpint.config.training import TrainSettings
from halfpint.data.cleaning import prepare_corpus
from halfpint.data.vocabulary import build_vocabulary
from halfpint.formats.model_file import ModelFile
from halfpint.stages.encode import encode_corpus
from halfpint.training.run import train
from helpers import pairs, write_corpus

SHAPE = {"width": 32, "heads": 2, "feed_forward": 48, "encoder_layers": 1}


def prepare(folder):
    corpus = pairs(310)
    data = Data(
        train=write_corpus(folder, "train", corpus[10:]),
        valid=write_corpus(folder, "valid", corpus[:10]),
    )
    prepare_corpus(data, folder)
    build_vocabulary(Vocab(size=8000), 1, folder)  # More than this corpus can fill.
    encode_corpus(folder)
    return folder


def settings(*, decoder="ssru", finetune=None, seed=1, model=SHAPE, **keys):
    length = {} if "epochs" in keys else {"updates": 5}
    return {
        "seed": seed,
        "languages": {"source": "en", "target": "gn"},
        "model": model | {"decoder": decoder},
        "train": length | {"batch_tokens": 300, "precision": "fp32"} | keys,
        "finetune": finetune,
    }


def run(folder, name="model", **keys):
    train(
        TrainSettings(**settings(**keys)),
        folder=folder,
        start=None if keys.get("finetune") is None else folder / "model",
        checkpoint=folder / f"{name}.ckpt",
        output=folder / name,
        threads=1,
    )
    return ModelFile.load(folder / name)


def arguments(name="model", **keys):
    """The same, for `halfpint`, in the run's folder."""
    files = ["--checkpoint", f"{name}.ckpt", "--output", name]
    return ["train", "--settings", json.dumps(settings(**keys)), *files]


def validations(log):
    found = re.findall(r"validation at update (\d+): BLEU (\S+)  loss (\S+)", log)
    return {int(update): (float(bleu), -float(loss)) for update, bleu, loss in found}
