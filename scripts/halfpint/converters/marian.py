"""Export to Marian, in float32."""

from halfpint.converters import (
    Files,
    marian_npz,
    marian_shortlist,
    options,
    source_and_target,
    vocabulary_files,
)
from halfpint.converters.parameters import to_marian
from halfpint.formats.model_file import ModelFile

# These give greedy search, and about the output length that halfpint allows.
DECODING = {"relative-paths": True, "beam-size": 1, "normalize": 1.0, "max-length-factor": 3.0}
BATCHING = {"mini-batch": 32, "maxi-batch": 100, "maxi-batch-sort": "src", "cpu-threads": 1}


def export(model: ModelFile) -> Files:
    """Return the model, the vocabulary, any shortlist, and a config for marian-decoder."""
    architecture = model.architecture
    npz = marian_npz.serialize(to_marian(model.as_fp32()), options.from_architecture(architecture))
    vocabularies = vocabulary_files(model.vocabulary, "vocab.spm")
    files = {"model.npz": npz} | vocabularies
    config: dict[str, object] = {
        "models": ["model.npz"],
        "vocabs": source_and_target(vocabularies),
    }
    if model.shortlist:
        files["lex.s2t.bin"] = marian_shortlist.serialize(model.shortlist, architecture.vocab_size)
        config["shortlist"] = ["lex.s2t.bin", False]
    return files | {"decoder.yml": options.yaml_lines(config | DECODING | BATCHING)}
