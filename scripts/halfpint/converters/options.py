"""Convert between an `Architecture` and the YAML options that a Marian model embeds."""

import json
import reprlib
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from halfpint.converters.safe_reading import UnsupportedError
from halfpint.formats.architecture import Architecture

OPTIONS_ITEM = "special:model.yml"  # The options' name among a model's parameters.
MAX_BYTES = 1 << 14

# Each size option, with its field in `Architecture` and Marian's default.
SIZES = {
    "dim-emb": ("width", 512),
    "transformer-heads": ("heads", 8),
    "transformer-dim-ffn": ("feed_forward", 2048),
    "enc-depth": ("encoder_layers", 1),
    "dec-depth": ("decoder_layers", 1),
}
# The options of which halfpint supports only one value.
FIXED = {
    "type": "transformer",
    "transformer-ffn-depth": 2,
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
}
MARIAN_DEFAULTS = FIXED | {
    "type": "amun",
    "tied-embeddings-all": False,
    "dec-cell": "gru",
    "transformer-ffn-activation": "swish",
    "transformer-decoder-autoreg": "self-attention",
    "transformer-attention-mask": "default",
}
# These must be off, and so must every `transformer-` option that this file does not name.
OFF_ONLY = ("right-left", "ulr", "output-omit-bias", "lemma-dim-emb", "lemma-dependency", "alibi")
# These options affect only training, or only models that are rejected anyway.
IGNORED = ("aan", "depth-scaling", "dim-aan", "dropout", "guided-alignment")
IGNORED_PREFIXES = tuple(f"transformer-{name}" for name in IGNORED)


def yaml_lines(options: Mapping[str, object]) -> bytes:
    """Return the options as YAML. The values are written as JSON, so a file name stays a string."""
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in options.items()).encode()


def from_architecture(architecture: Architecture) -> bytes:
    """Return the NUL-terminated YAML options that describe an architecture to Marian."""
    ssru = {"transformer-decoder-autoreg": "rnn", "dec-cell": "ssru"}
    attention = {"transformer-decoder-autoreg": "self-attention"}
    options = {
        "type": "transformer",
        **(
            {"tied-embeddings-all": True}
            if architecture.source_embedding == "tied"
            else {"tied-embeddings": True, "tied-embeddings-all": False}
        ),
        **FIXED,
        **{option: getattr(architecture, field) for option, (field, _) in SIZES.items()},
        **(ssru if architecture.decoder == "ssru" else attention),
        "dim-vocabs": [architecture.vocab_size] * 2,
        "transformer-ffn-activation": architecture.activation,
        "version": "v1.9.56",
    }
    return yaml_lines(options) + b"\0"


def to_architecture(yaml: bytes, vocab_size: int) -> Architecture:
    """Return the architecture that the options describe, or raise if halfpint cannot run it."""
    options = _parse_with_defaults(yaml)
    sizes = {field: options.get(option, default) for option, (field, default) in SIZES.items()}
    is_source_tied = options["tied-embeddings-all"] or options.get("tied-embeddings-src")
    allowed: dict[str, list[Any]] = {option: [value] for option, value in FIXED.items()} | {
        "transformer-decoder-autoreg": ["self-attention", "rnn"],
        "transformer-ffn-activation": ["relu", "swish"],
        "transformer-attention-mask": ["default"],
        "transformer-decoder-dim-ffn": [0, sizes["feed_forward"]],
        "transformer-decoder-ffn-depth": [0, 2],
    }
    if not options.get("tied-embeddings"):  # Either option ties the output layer, as is needed.
        allowed["tied-embeddings-all"] = [True]
    if is_ssru := options["transformer-decoder-autoreg"] == "rnn":
        allowed |= {"dec-cell": ["ssru"], "layer-normalization": [False]}
    for option in options:
        is_known = option.startswith((*IGNORED_PREFIXES, *SIZES))
        if option in OFF_ONLY or (option.startswith("transformer-") and not is_known):
            allowed.setdefault(option, [False])
    for option, values in allowed.items():
        actual = options.get(option)
        if _normalize(option, actual) not in [_normalize(option, value) for value in values]:
            raise UnsupportedError(
                f"it has {option}: {_format_value(actual)}, and halfpint runs only "
                f"{' or '.join(map(_format_value, values))}"
            )
    if any(type(size) is not int for size in sizes.values()):
        raise ValueError(f"one of {', '.join(SIZES)} is not a whole number")
    return Architecture(
        vocab_size=vocab_size,
        decoder="ssru" if is_ssru else "attention",
        activation=options["transformer-ffn-activation"],
        source_embedding="tied" if is_source_tied else "separate",
        **sizes,
    )


def _parse_with_defaults(yaml: bytes) -> dict[str, Any]:
    if len(yaml) > MAX_BYTES:
        raise ValueError(f"{OPTIONS_ITEM} is longer than {MAX_BYTES:,} bytes")
    try:
        items = YAML(typ="safe", pure=True).load(yaml.rstrip(b"\0")).items()
        return MARIAN_DEFAULTS | {key: value for key, value in items if isinstance(key, str)}
    except (YAMLError, RecursionError, AttributeError, TypeError):
        raise ValueError(f"{OPTIONS_ITEM} is not a YAML mapping") from None


def _normalize(option: str, value: Any) -> Any:
    """Remove `d` (dropout, which inference skips), and turn 0, [], "" and None into False."""
    if "process" in option and isinstance(value, str):
        value = value.replace("d", "")
    return value or False


def _format_value(value: Any) -> str:
    brief = reprlib.Repr()
    brief.maxlevel = 1  # A few lines of YAML can nest a billion values.
    return str(value).lower() if isinstance(value, bool) else brief.repr(value)
