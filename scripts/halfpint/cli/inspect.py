"""Show what a model file holds, and explain its size.

example:
  halfpint inspect model.int8.safetensors --json
"""

import json
import shlex
from pathlib import Path

from halfpint.cli.arguments import command_parser
from halfpint.formats.model_file import MULTIPLE, TRAINING_FLAGS, ModelFile


def main(argv: list[str]) -> None:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args(argv)

    model = ModelFile.load(args.file)
    metadata = {
        "kind": model.kind,
        "format_version": model.format_version,
        "parameters": model.architecture.parameters,
        "bytes": args.file.stat().st_size,
        "shortlist_bytes": model.shortlist_bytes,
        "languages": {"source": model.source_language, "target": model.target_language},
        "architecture": model.architecture.to_header()
        | {"activation": model.architecture.activation},
        "scales": model.scales,
        "selected_update": model.selected_update,
    }
    if model.target_language == MULTIPLE:
        metadata["targets"] = sorted(model.vocabulary.target_tags())
    if model.licence:
        metadata["licence"] = model.licence
    if flags := [flag for flag in TRAINING_FLAGS if getattr(model, flag)]:
        metadata["trained_with"] = flags
    explanation = _explain_size(model, args.file)
    if args.json:
        print(json.dumps(metadata | {"explanation": explanation}, indent=2, ensure_ascii=False))
        return
    for key, value in metadata.items():
        print(f"{key:<17}{_format_value(value)}")
    print(f"\n{explanation}")


def _explain_size(model: ModelFile, path: Path) -> str:
    """Return a note on whether the model is binarized, and the command that binarizes it."""
    if model.is_binarized:
        origin = "after a quantization-aware fine-tune" if model.finetuned else "with no fine-tune"
        integers = f"{model.bits}-bit integers"
        return f"Binarized {origin}: the matrices are {integers}; biases and norms are fp32."
    output = path.with_name(f"model.{'int' if model.finetuned else 'ptq'}{model.bits}.safetensors")
    command = shlex.join(["halfpint", "binarize", "--model", str(path), "--output", str(output)])
    if model.kind != "fp32":
        return (
            f"This is fp32, trained for {model.bits} bits: the fine-tune prepares the weights, and "
            f"does not shrink the file. The small, binarized file is {output.name}, which the "
            f"workflow makes with:\n  {command}"
        )
    return f"This is plain fp32. To quantize it to 8 bits with no fine-tune:\n  {command}"


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    return f"{value:,}" if isinstance(value, int) else str(value)
