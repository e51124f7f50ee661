"""Prepare a tiny run, and train in it, either in this process or through the command."""

import json
import re
from dataclasses import replace

import torch

from halfpint.config import defaults
from halfpint.config.data import Data, Vocab
from halfpint.config.training import Training, TrainSettings
from halfpint.data.cleaning import prepare_corpus
from halfpint.data.vocabulary import build_vocabulary
from halfpint.formats import layout
from halfpint.formats.curves import read_points
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.models.transformer import PaddedBatch, Transformer
from halfpint.stages.align import align_corpus
from halfpint.stages.encode import encode_corpus
from halfpint.training.losses import Batch
from halfpint.training.run import train
from halfpint.training.step import TrainStep
from helpers import pairs, random_ids, random_model, write_corpus

CPU = torch.device("cpu")
SHAPE = {"width": 32, "heads": 2, "feed_forward": 48, "encoder_layers": 1}
# By default these follow `updates`, which would keep a longer training from resuming.
FIXED_SCHEDULE = {"warmup_updates": 4, "validate_every": 10, "checkpoint_every": 5}


def prepare(folder):
    """Fill `folder` with a cleaned corpus, its vocabulary and its encoded pairs."""
    corpus = pairs(310)
    data = Data(
        train=write_corpus(folder, "train", corpus[10:]),
        valid=write_corpus(folder, "valid", corpus[:10]),
    )
    prepare_corpus(data, folder)
    build_vocabulary(Vocab(size=8000), 1, folder)  # More than this corpus can fill.
    encode_corpus(folder)
    align_corpus(folder / layout.ENCODED, Vocabulary((folder / layout.VOCABULARY).read_bytes()))
    return folder


def train_settings(
    *, decoder="ssru", finetune=None, seed=1, model=SHAPE, guided_alignment=0, **keys
):
    """Return the fields of a `TrainSettings`. `keys` go into its `train` section."""
    length = {} if "epochs" in keys else {"updates": 5}
    return {
        "seed": seed,
        "languages": {"source": "en", "target": "gn"},
        "model": model | {"decoder": decoder},
        "train": length | {"batch_tokens": 300, "precision": "fp32"} | keys,
        "finetune": finetune,
        "guided_alignment": guided_alignment,
    }


def run_training(folder, name="model", **keys):
    """Train in this process, and return the saved model. A fine-tune starts from `model`."""
    train(
        TrainSettings(**train_settings(**keys)),
        folder=folder,
        start=None if keys.get("finetune") is None else folder / "model",
        checkpoint=folder / f"{name}.ckpt",
        output=folder / name,
        threads=1,
    )
    return ModelFile.load(folder / name)


def train_arguments(name="model", **keys):
    """Return the arguments that make `halfpint`, in the run's folder, do as `run_training` does."""
    files = ["--checkpoint", f"{name}.ckpt", "--output", name]
    return ["train", "--settings", json.dumps(train_settings(**keys)), *files]


def validation_scores(log):
    """Return the logged BLEU and negated loss by update, so that a greater tuple is better."""
    matches = re.findall(r"validation at update (\d+): BLEU (\S+)  loss (\S+)", log)
    return {int(update): (float(bleu), -float(loss)) for update, bleu, loss in matches}


def read_curve(folder, name, metric):
    """Return one metric of the training called `name`, by update."""
    points = read_points(folder / f"{name}.metrics")
    return {point["update"]: point[metric] for point in points if metric in point}


def same_bytes(folder, first, second):
    return (folder / first).read_bytes() == (folder / second).read_bytes()


def inject_overflow(monkeypatch, *, at, above):
    """Make the embedding overflow in update `at`, whenever the learning rate is above `above`."""
    apply = TrainStep.apply

    def unstable(self, update, learning_rate):
        if update == at and learning_rate > above:
            self.state.model.embedding.weight.data *= 1e30
        return apply(self, update, learning_rate)

    monkeypatch.setattr(TrainStep, "apply", unstable)


def make_recipe(guided_alignment=None, **keys):
    recipe = defaults.training_recipe(Training(**keys), 128, 10_000)
    return replace(recipe, guided_alignment=guided_alignment)


def model_and_batch(decoder):
    """Return a random `Transformer`, and a batch of 40 random pairs."""
    model_file = random_model(decoder)
    model = Transformer(model_file.architecture)
    model.import_tensors(model_file.tensors)
    source, target = (PaddedBatch.from_ids(random_ids(40, seed), CPU) for seed in (1, 2))
    return model, Batch(source, target)
