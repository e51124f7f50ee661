"""Write and read other engines' model files, for the import and export tests."""

import io

from ruamel.yaml import YAML
from sentencepiece import SentencePieceTrainer

from halfpint.converters import marian_npz, options
from halfpint.converters.discovery import find_files
from halfpint.converters.exporting import export_model
from halfpint.converters.importing import import_model
from halfpint.converters.parameters import to_marian
from halfpint.formats.vocabulary import Vocabulary
from helpers import (
    pairs,
    random_model,
    sentences,
)


def export(model, target, folder):
    """Save the model in `folder`, export it to a subfolder, and return that subfolder."""
    model.save(folder / "model")
    export_model(folder / "model", target, folder / target, sentences(3))
    return folder / target


def import_from(path):
    return import_model(find_files(path, None, None), None, None)


def write_marian(folder, model=None, changes=None, edit=None, container=marian_npz):
    """Write a model as Marian would, with `changes` to its options and `edit` on its tensors."""
    model = model or random_model()
    yaml = YAML(typ="safe").load(options.from_architecture(model.architecture)[:-1]) | (
        changes or {}
    )
    yaml = {key: value for key, value in yaml.items() if value is not None}
    parameters = to_marian(model)
    if edit:
        edit(parameters)
    content = container.serialize(parameters, options.yaml_lines(yaml) + b"\0")
    (folder / ("model.npz" if container is marian_npz else "model.bin")).write_bytes(content)
    (folder / "vocab.spm").write_bytes(model.vocabulary.serialized)
    return folder


def foreign_vocabulary(size=96, **special):
    """Return a vocabulary that SentencePiece has trained with these options."""
    buffer = io.BytesIO()
    SentencePieceTrainer.Train(
        sentence_iterator=(side for pair in pairs(200) for side in pair),
        model_writer=buffer,
        vocab_size=size,
        model_type="bpe" if size > 96 else "unigram",  # That has more pieces for so little text.
        minloglevel=2,
        **special,
    )
    return Vocabulary(buffer.getvalue())
