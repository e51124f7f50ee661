"""The YAML inside a Marian model, which names its architecture."""

import json
import reprlib
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from halfpint.formats.architecture import Architecture
from halfpint.utils.errors import HalfpintError

ITEM = "special:model.yml"
MAX_BYTES = 1 << 14

# Our name for each size, and the value that Marian assumes if the option is missing.
SIZES = {
    "dim-emb": ("width", 512),
    "transformer-heads": ("heads", 8),
    "transformer-dim-ffn": ("feed_forward", 2048),
    "enc-depth": ("encoder_layers", 1),
    "dec-depth": ("decoder_layers", 1),
}
# Options that take one value here, and Marian's default where that is another.
FIXED = {
    "type": "transformer",
    "tied-embeddings-all": True,
    "transformer-ffn-depth": 2,
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
}
DEFAULTS = FIXED | {
    "type": "amun",
    "tied-embeddings-all": False,
    "dec-cell": "gru",
    "transformer-ffn-activation": "swish",
    "transformer-decoder-autoreg": "self-attention",
    "transformer-attention-mask": "default",
}
# These must be off, and so must every `transformer-` option that this file does not name.
SWITCHES = ("right-left", "ulr", "output-omit-bias", "lemma-dim-emb", "lemma-dependency", "alibi")
# Prefixes of options that change only training, or only models that are refused anyway.
HARMLESS = (
    "transformer-aan",
    "transformer-depth-scaling",
    "transformer-dim-aan",
    "transformer-dropout",
    "transformer-guided-alignment",
)


def yaml_lines(options: Mapping[str, object]) -> bytes:
    """JSON values are YAML, and a file name in them stays text."""
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in options.items()).encode()


def describe(shape: Architecture) -> bytes:
    ssru = {"transformer-decoder-autoreg": "rnn", "dec-cell": "ssru"}
    attention = {"transformer-decoder-autoreg": "self-attention"}
    options = {
        **FIXED,
        **{option: getattr(shape, key) for option, (key, _) in SIZES.items()},
        **(ssru if shape.decoder == "ssru" else attention),
        "dim-vocabs": [shape.vocab_size] * 2,
        "transformer-ffn-activation": shape.activation,
        "version": "v1.9.56",
    }
    return yaml_lines(options) + b"\0"


class UnsupportedError(HalfpintError):
    """A sound model, of a kind that halfpint cannot run."""


def architecture(item: bytes, vocab_size: int) -> Architecture:
    options = _parse(item)
    sizes = {key: options.get(option, default) for option, (key, default) in SIZES.items()}
    if options.get("tied-embeddings") and options.get("tied-embeddings-src"):
        options["tied-embeddings-all"] = True
    allowed: dict[str, list[Any]] = {option: [value] for option, value in FIXED.items()} | {
        "transformer-decoder-autoreg": ["self-attention", "rnn"],
        "transformer-ffn-activation": ["relu", "swish"],
        "transformer-attention-mask": ["default"],
        "transformer-decoder-dim-ffn": [0, sizes["feed_forward"]],
        "transformer-decoder-ffn-depth": [0, 2],
    }
    if ssru := options["transformer-decoder-autoreg"] == "rnn":
        allowed |= {"dec-cell": ["ssru"], "layer-normalization": [False]}
    for option in options:
        unknown = option.startswith("transformer-") and not option.startswith((*HARMLESS, *SIZES))
        if unknown or option in SWITCHES:
            allowed.setdefault(option, [False])
    for option, values in allowed.items():
        given = options.get(option)
        if _meaning(option, given) not in [_meaning(option, value) for value in values]:
            raise UnsupportedError(
                f"it has {option}: {_shown(given)}, and halfpint runs only "
                f"{' or '.join(map(_shown, values))}"
            )
    if any(type(size) is not int for size in sizes.values()):
        raise ValueError(f"one of {', '.join(SIZES)} is not a whole number")
    return Architecture(
        vocab_size=vocab_size,
        decoder="ssru" if ssru else "attention",
        activation=options["transformer-ffn-activation"],
        **sizes,
    )


def _parse(item: bytes) -> dict[str, Any]:
    if len(item) > MAX_BYTES:
        raise ValueError(f"{ITEM} is longer than {MAX_BYTES:,} bytes")
    try:
        options = YAML(typ="safe", pure=True).load(item.rstrip(b"\0"))
        return DEFAULTS | {key: value for key, value in options.items() if isinstance(key, str)}
    except (YAMLError, RecursionError, AttributeError, TypeError):
        raise ValueError(f"{ITEM} is not a YAML mapping") from None


def _meaning(option: str, value: Any) -> Any:
    """`d` is dropout, which translating skips. Off is written as false, 0, [], "" or nothing."""
    if "process" in option and isinstance(value, str):
        value = value.replace("d", "")
    return value or False


def _shown(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxlevel = 1  # A few lines of YAML can nest a billion values.
    return str(value).lower() if isinstance(value, bool) else brief.repr(value)
