"""Translate text line by line, or a PO, XLIFF, HTML, Markdown or JSON file.

examples:
  echo 'A dog runs.' | halfpint translate --model model.int8.safetensors
  halfpint translate --model model.int8.safetensors --input app.po --output app.de.po
"""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic
from typing import IO

from halfpint import documents
from halfpint.cli.arguments import (
    add_decoding_options,
    add_terminology_options,
    command_parser,
    protect_model,
)
from halfpint.inference import native
from halfpint.inference.translation import AlignedTranslation, Translation
from halfpint.inference.translator import Translator
from halfpint.text.layout import flatten
from halfpint.text.lines import CHUNK_BYTES, COMPRESSED_SUFFIXES, stream_lines
from halfpint.utils.errors import HalfpintError
from halfpint.utils.files import atomic_write
from halfpint.utils.logging import info, warn

MAX_DOCUMENT_BYTES = 100_000_000
PROGRESS_SECONDS = 5


def main(argv: list[str]) -> None:
    args = _parse_arguments(argv)
    translator = Translator(
        args.model,
        args.dtype,
        args.engine,
        args.threads,
        shortlist=not args.no_shortlist,
        glossary=args.glossary,
        memory=args.memory,
    )
    protect_model(args.model, args.output)
    for path in filter(None, (args.glossary, args.memory)):
        if args.output and args.output.exists() and args.output.samefile(path):
            raise HalfpintError(f"{path} would be lost. Choose another --output.")
    translator.engine(args.beam)  # These two refuse bad options before any input is read.
    translator.resources_for(args.to)
    if args.engine == "auto" and not native.is_built():
        info(f"translating with PyTorch: {native.HOW_TO_BUILD}")
    if args.format == "text":
        _translate_lines(translator, args)
    else:
        _translate_document(translator, args)


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = command_parser(__name__, __doc__)
    parser.add_argument("--model", type=Path, required=True, metavar="FILE")
    add_decoding_options(parser)
    parser.add_argument("--to", metavar="LANG", help="the target, if the model has several")
    add_terminology_options(parser)
    formats, format_help = ["auto", *documents.FORMATS], "auto goes by the suffix of --input"
    parser.add_argument("--format", choices=formats, default="auto", help=format_help)
    type_help = "json adds the score and, with guided alignment, the words and their links"
    parser.add_argument("--output-type", choices=["text", "json"], default="text", help=type_help)
    parser.add_argument(
        "--n-best", action="store_true", help='write json, with the whole beam under "n_best"'
    )
    words_help = "write json, with each word's confidence, for any model"
    parser.add_argument("--words", action="store_true", help=words_help)
    parser.add_argument("--no-shortlist", action="store_true", help="search the whole vocabulary")
    parser.add_argument("--input", type=Path, metavar="FILE", help="default: stdin")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: stdout")
    args = parser.parse_args(argv)

    if wants_records := args.n_best or args.words or args.output_type == "json":
        args.output_type = "json"
    if args.format == "auto":
        name = args.input.with_suffix("") if _is_compressed(args.input) else args.input
        args.format = documents.format_of(name) if name else "text"
        if wants_records and args.format != "text":
            warn(f"with JSON output, {args.input} is read line by line, and not as {args.format}.")
            args.format = "text"
    if wants_records and args.format != "text":
        raise HalfpintError(f"--format {args.format} has no JSON output. Leave out one of the two.")
    return args


def _translate_lines(translator: Translator, args: argparse.Namespace) -> None:
    """Translate lines as they arrive. If the input turns out bad, what came before is kept."""

    def output_lines(lines: list[str]) -> Iterable[str]:
        options = args.batch_size, args.beam, args.to
        if args.output_type == "text":
            return translator.translate(map(flatten, lines), *options)
        if args.words or translator.model.guided_alignment:
            return map(to_json, translator.align_n_best(lines, *options, prepare=flatten))
        return map(to_json, translator.translate_n_best(map(flatten, lines), *options))

    def to_json(n_best: Sequence[Translation | AlignedTranslation]) -> str:
        records = [_to_record(entry, has_memory=bool(args.memory)) for entry in n_best]
        record = records[0] | ({"n_best": records} if args.n_best else {})
        return json.dumps(record, ensure_ascii=False)

    count, last_report = 0, monotonic()
    unfinished = args.output and args.output.with_name(f"unfinished.{args.output.name}")
    try:
        with _open_output(args.output, unfinished) as sink:
            for lines in stream_lines(_read_chunks(args.input), str(args.input or "stdin")):
                sink.write("".join(f"{line}\n" for line in output_lines(lines)).encode())
                sink.flush()
                count += len(lines)
                if args.input and monotonic() - last_report > PROGRESS_SECONDS:
                    info(f"{args.input}: {count:,} lines are translated")
                    last_report = monotonic()
    except HalfpintError as error:
        if count and unfinished and unfinished.exists():
            raise HalfpintError(f"{error} The first {count:,} lines are in {unfinished}.") from None
        raise


def _to_record(entry: Translation | AlignedTranslation, *, has_memory: bool) -> dict[str, object]:
    record: dict[str, object] = {"translation": entry.text, "score": round(entry.score, 6)}
    if has_memory:
        record["origin"] = entry.origin
    if isinstance(entry, AlignedTranslation):
        record["words"] = [
            w._asdict() | {"confidence": round(w.confidence, 4)} for w in entry.words
        ]
        record["alignment"] = entry.alignment and [link._asdict() for link in entry.alignment]
    return record


def _translate_document(translator: Translator, args: argparse.Namespace) -> None:
    from halfpint.documents.encoding import decode  # An install that only translates may lack it.

    origin, content = args.input or "stdin", bytearray()
    for chunk in _read_chunks(args.input):
        content += chunk
        if len(content) > MAX_DOCUMENT_BYTES:
            raise HalfpintError(f"{origin} is over {MAX_DOCUMENT_BYTES / 1e6:.0f} MB. Split it.")
    decoded = decode(bytes(content), args.format, origin)
    (translation,) = translator.translate_documents(
        {origin: decoded.text}, args.format, args.batch_size, args.beam, args.to
    )
    with _open_output(args.output) as sink:
        sink.write(decoded.encode(translation))


def _is_compressed(path: Path | None) -> bool:
    return bool(path and path.suffix.lower() in COMPRESSED_SUFFIXES)


def _read_chunks(path: Path | None) -> Iterator[bytes]:
    """Yield the input's bytes as they arrive, so that a slow pipe's lines do not wait."""
    if path and _is_compressed(path):
        from halfpint.data.input_file import InputFile  # It loads slowly.

        path.stat()
        yield from InputFile(path).byte_chunks()
        return
    with path.open("rb", buffering=0) if path else open(0, "rb", 0, closefd=False) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


@contextmanager
def _open_output(path: Path | None, unfinished: Path | None = None) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        sink = (
            stack.enter_context(atomic_write(path, unfinished=unfinished))
            if path
            else sys.stdout.buffer
        )
        if path and _is_compressed(path):
            from xopen import xopen

            sink = stack.enter_context(xopen(sink, "wb", threads=0, format=path.suffix.lower()[1:]))
        yield sink
