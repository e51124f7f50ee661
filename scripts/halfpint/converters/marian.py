"""The export to Marian, in float32."""

from halfpint.converters import Files, lexical, npz, options
from halfpint.converters.parameters import to_marian
from halfpint.formats.model_file import ModelFile

# Greedy search, and about the length that halfpint allows.
DECODING = {"relative-paths": True, "beam-size": 1, "normalize": 1.0, "max-length-factor": 3.0}


def export(model: ModelFile) -> Files:
    shape = model.architecture
    files = {
        "model.npz": npz.write(to_marian(model.as_fp32()), options.describe(shape)),
        "vocab.spm": model.vocabulary.serialized,
    }
    settings: dict[str, object] = {"models": ["model.npz"], "vocabs": ["vocab.spm"] * 2}
    if model.shortlist:
        files["lex.s2t.bin"] = lexical.write(model.shortlist, shape.vocab_size)
        settings["shortlist"] = ["lex.s2t.bin", False]
    batches = {"mini-batch": 32, "maxi-batch": 100, "maxi-batch-sort": "src", "cpu-threads": 1}
    return files | {"decoder.yml": options.yaml_lines(settings | DECODING | batches)}
