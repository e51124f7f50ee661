"""Import and export models in the formats of Marian, Bergamot, CTranslate2 and transformers."""

import math
from collections.abc import Iterator

from halfpint.formats.architecture import Architecture
from halfpint.formats.layout import ExportTarget
from halfpint.formats.vocabulary import Vocabulary

Files = dict[str, bytes]  # The content of each exported file, by its name.

ENGINE_NAMES = {
    "bergamot": "Bergamot",
    "ctranslate2": "CTranslate2",
    "huggingface": "transformers",
    "marian": "Marian",
}
BERGAMOT_MULTIPLES = {"width": 64, "feed_forward": 64, "vocab_size": 8}
CTRANSLATE2_POSITIONS = 1_024  # The longest input that it takes by default.
ONE_WAY_TARGETS = ("bergamot", "marian")
NO_TARGET_TAGS = "Bergamot and Marian tokenize the text themselves, and cannot put a tag before it"


def incompatibilities(
    architecture: Architecture, target: ExportTarget
) -> Iterator[tuple[str, str]]:
    """Yield each key of the architecture that the `target` engine cannot run, and the reason."""
    if reason := architecture.family.unsupported.get("export"):
        yield "type", reason
        return
    if target in ("ctranslate2", "huggingface") and architecture.decoder != "attention":
        yield "decoder", f"{ENGINE_NAMES[target]} has no SSRU, so it needs decoder: attention"
    if target != "huggingface" and architecture.start != "zero":
        yield (
            "start",
            f"{ENGINE_NAMES[target]}'s decoder starts from zeros, not from a learned embedding",
        )
    if target == "bergamot":
        for key, multiple in BERGAMOT_MULTIPLES.items():
            if (size := getattr(architecture, key)) % multiple:
                next_valid = math.ceil(size / multiple) * multiple
                need = f"{key} to be a multiple of {multiple}, such as {next_valid}, not {size}"
                yield key, f"Bergamot's 8-bit matrix multiplication needs {need}"


def vocabulary_files(vocabulary: Vocabulary, name: str) -> Files:
    """Return the joint SentencePiece model by `name`, or each side's, as Firefox names them."""
    if vocabulary.is_joint:
        return {name: vocabulary.sentencepiece_model}
    sides = {"src": vocabulary, "trg": vocabulary.target}
    return {f"{prefix}{name}": side.sentencepiece_model for prefix, side in sides.items()}


def source_and_target(vocabularies: Files) -> list[str]:
    """Return the names from `vocabulary_files` as Marian's `vocabs` option has them."""
    names = list(vocabularies)
    return [names[0], names[-1]]
