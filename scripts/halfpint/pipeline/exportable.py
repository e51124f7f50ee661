"""Refusing, before any job, a student that could not be exported once it is trained."""

from collections.abc import Mapping

from halfpint.config.schema import Config
from halfpint.converters import incompatibilities
from halfpint.data.vocabulary import SIZE_MULTIPLE
from halfpint.formats.architecture import Architecture
from halfpint.utils.errors import HalfpintError


def require_exportable(config: Config, given: Mapping[str, Architecture]) -> None:
    """`given` has the shape of each model that the config names, by its key."""
    vocab_size = given["vocab.from"].vocab_size if "vocab.from" in given else SIZE_MULTIPLE
    problems = []
    for name, target in config.exports:
        if target != "marian" and 8 not in config.quantize.bits:
            problems.append(f"quantize.bits: {target} takes the 8-bit file. Add 8 to this list.")
        start = f"students.{name}.init_from"
        # The presets that a corpus's size can pick all fit the same engines.
        shape = given.get(start) or config.students[name].model.architecture(vocab_size, "micro")
        for part, reason in incompatibilities(shape, target):
            own = "vocab.from" if part == "vocab_size" else f"students.{name}.model.{part}"
            key = start if start in given else own
            problems.append(f"{key}: {reason}. Change it, or remove {target} from export.")
    if problems:
        raise HalfpintError("\n  ".join(dict.fromkeys(problems)))
